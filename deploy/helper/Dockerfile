# The store helper, which moves files between a pod and S3. From the repository's root:
#   docker build -f deploy/helper/Dockerfile -t sortie-helper .
FROM node:22-slim AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY src src
COPY deploy/helper/bundle.mjs deploy/helper/
RUN node deploy/helper/bundle.mjs /helper.mjs

FROM node:22-slim
COPY --from=build /helper.mjs /helper.mjs
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["node", "/helper.mjs"]
