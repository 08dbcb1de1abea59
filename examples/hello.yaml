apiVersion: sortie.dev/v1
kind: Task
metadata:
  generateName: hello-
spec:
  image: busybox:1.37
  inputs: { who: world }
  env: { WHO: "${{ inputs.who }}" }
  command: [sh, -c, 'echo "hello, $WHO"; echo "{\"letters\": ${#WHO}}" > "$SORTIE_OUTPUT"']
