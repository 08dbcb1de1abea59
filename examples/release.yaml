# Train, evaluate, ask a person, deploy, and report whatever happened.
#   sortie run examples/release.yaml --input tag=1.10
# It prints the command that opens the gate. With --input epochs=1 the model is too poor, and nobody is asked.
apiVersion: sortie.dev/v1
kind: Workflow
metadata:
  generateName: release-
spec:
  inputs:
    epochs: { type: int, default: 5, description: How long to train. }
    tag: { type: string, default: latest, description: What to call the release. }
  nodes:
    train:
      task:
        image: busybox:1.37
        env: { EPOCHS: "${{ inputs.epochs }}" }
        command: [sh, -c, 'seq "$EPOCHS" > "$SORTIE_FILES/model.txt"; echo "trained for $EPOCHS epochs"']
        files:
          out: { model: model.txt }
    evaluate:
      task:
        image: busybox:1.37
        files:
          in: { model.txt: "${{ nodes.train.outputs.model }}" }
        command:
          - sh
          - -ec
          - |
            epochs=$(wc -l < "$SORTIE_FILES/model.txt")
            echo "{\"accuracy\": $((100 - 40 / epochs))}" > "$SORTIE_OUTPUT"
    approve:
      when: ${{ nodes.evaluate.outputs.accuracy >= 90 }}
      gate:
        approve: Deploy ${{ inputs.tag }}, with an accuracy of ${{ nodes.evaluate.outputs.accuracy }}%?
        timeout: 1d
    deploy:
      after: [approve]
      task:
        image: busybox:1.37
        env: { TAG: "${{ inputs.tag }}" }
        files:
          in: { model.txt: "${{ nodes.train.outputs.model }}" }
        command: [sh, -ec, 'test -s "$SORTIE_FILES/model.txt"; echo "deployed $TAG"']
  finally:
    report:
      task:
        image: busybox:1.37
        env: { PHASE: "${{ run.phase }}" }
        command: [sh, -c, 'echo "the release ended: $PHASE"']
  outputs:
    model: ${{ nodes.train.outputs.model }}
    accuracy: ${{ nodes.evaluate.outputs.accuracy }}
    deployed: ${{ nodes.deploy.phase == 'Succeeded' }}
