# A task writes a workflow, which then runs in its place: here a chain of as many steps as the input says.
apiVersion: sortie.dev/v1
kind: Workflow
metadata:
  generateName: dynamic-
spec:
  inputs:
    steps: { type: int, default: 3 }
  nodes:
    chain:
      dynamic:
        image: busybox:1.37
        env:
          STEPS: ${{ inputs.steps }}
          # The expressions in the new workflow are for later, so their opening braces are escaped.
          OPEN: ${{ '${{' }}
          TASK: |
            "image": "busybox:1.37", "command": ["sh", "-c", "echo \"{\\\"n\\\": $((N * 2))}\" > \"$SORTIE_OUTPUT\""]
        command:
          - sh
          - -c
          - |
            n=1
            for i in $(seq "$STEPS"); do
              nodes="${nodes:+$nodes,} \"double$i\": {\"task\": {$TASK, \"env\": {\"N\": \"$n\"}}}"
              n="$OPEN nodes.double$i.outputs.n }}"
            done
            printf '{"nodes": {%s}, "outputs": {"n": "%s"}}' "$nodes" "$n" > "$SORTIE_OUTPUT"
  outputs:
    power: ${{ nodes.chain.outputs.n }}
