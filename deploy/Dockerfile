# The engine, the command line and the store helper. From the repository's root:
#   docker build -f deploy/Dockerfile -t registry.example.com/sortie:0.1.0 .
FROM node:26-slim AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && node deploy/bundle-helper.mjs helper.mjs && npm prune --omit=dev --ignore-scripts

FROM node:26-slim
COPY --from=build /build/node_modules /opt/sortie/node_modules
COPY --from=build /build/package.json /opt/sortie/package.json
COPY --from=build /build/dist /opt/sortie/dist
COPY --from=build /build/LICENSE /opt/sortie/LICENSE
COPY --from=build /build/src/flyte/idl/NOTICE /opt/sortie/NOTICE
COPY --from=build /build/helper.mjs /helper.mjs
RUN ln -s /opt/sortie/dist/bin/sortie.js /usr/local/bin/sortie
ENV NODE_ENV=production SORTIE_STATE_DIR=/tmp/sortie
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["sortie"]
