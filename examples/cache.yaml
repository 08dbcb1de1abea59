# Run it twice: the second run starts no pod, and `sortie why RUN` says where its result came from.
apiVersion: sortie.dev/v1
kind: Task
metadata:
  generateName: cube-
spec:
  image: busybox:1.37
  inputs: { n: 3, note: first try }
  cache: { version: "1", ignoreInputs: [note], maxAge: 7d, serialize: true }
  env: { N: "${{ inputs.n }}", NOTE: "${{ inputs.note }}" }
  command: [sh, -c, 'echo "computing: $NOTE"; echo "{\"cube\": $((N * N * N))}" > "$SORTIE_OUTPUT"']
