# List 20,000 items, score each in a pod of its own, and add the scores up. One item in 200 fails, which is tolerated.
#   sortie run examples/scoring.yaml --input size=200
apiVersion: sortie.dev/v1
kind: Workflow
metadata:
  generateName: scoring-
spec:
  inputs:
    size: { type: int, default: 20000, description: How many items to score. }
    mustSucceed: { type: float, default: 0.99, description: The share of them that must be scored. }
  nodes:
    list:
      task:
        image: busybox:1.37
        env: { SIZE: "${{ inputs.size }}" }
        command: [sh, -c, 'echo "{\"items\": [$(seq -s , "$SIZE")]}" > "$SORTIE_OUTPUT"']
    score:
      task:
        image: busybox:1.37
        array:
          items: ${{ nodes.list.outputs.items }}
          minSuccessRatio: ${{ inputs.mustSucceed }}
        env: { ITEM: "${{ item }}" }
        largeOutputs: false
        command:
          - sh
          - -c
          - |
            if [ $((ITEM % 200)) = 7 ]; then echo "item $ITEM is corrupt" >&2; exit 1; fi
            echo "{\"score\": $((ITEM * ITEM % 101))}" > "$SORTIE_OUTPUT"
    reduce:
      task:
        image: busybox:1.37
        # A failed shard's output is null. The list is too long for env, so it comes as the file $SORTIE_INPUT.
        inputs:
          scores: ${{ nodes.score.outputs.score.filter(each, each != null) }}
        command:
          - sh
          - -c
          - |
            tr -cs 0-9 '\n' < "$SORTIE_INPUT" |
              awk 'NF { n++; sum += $1 } END { printf "{\"scored\": %d, \"total\": %d}", n, sum }' > "$SORTIE_OUTPUT"
  outputs:
    scored: ${{ nodes.reduce.outputs.scored }}
    total: ${{ nodes.reduce.outputs.total }}
    failed: ${{ size(nodes.score.failedIndexes) }}
