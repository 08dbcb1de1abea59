apiVersion: sortie.dev/v1
kind: Task
metadata: { name: fit-ranker, labels: { team: search } }
spec:
  image: busybox:1.37
  retries: 2
  inputs: { rate: 0.001, layers: [256, 128, 64] }
  command:
    - sh
    - -c
    - |
      for epoch in 1 2 3; do echo "epoch $epoch/3  loss 0.$((90 / epoch))  lr 0.001"; sleep 0.4; done
      if [ "$SORTIE_ATTEMPT" = 0 ]; then echo "connection to the feature store was reset" >&2; exit 1; fi
      echo '{"accuracy": 0.947, "epochs": 3.0, "seed": 9007199254740993}' > "$SORTIE_OUTPUT"
---
apiVersion: sortie.dev/v1
kind: Task
metadata: { name: resize-photos, labels: { team: vision } }
spec:
  image: busybox:1.37
  array: { size: 600, parallelism: 24, minSuccessRatio: 0.9 }
  command:
    - sh
    - -c
    - |
      case $SORTIE_INDEX in
        14[0-9] | 15[0-3] | 402) echo "cannot decode the image" >&2; exit 1 ;;
        77 | 311 | 530) echo "the bucket refused the upload" >&2; exit 13 ;;
        58 | 260) sleep 6 ;;
        190 | 333 | 471) sleep 3 ;;
        *) sleep 0.3 ;;
      esac
---
apiVersion: sortie.dev/v1
kind: Definition
metadata: { name: release }
spec:
  description: Trains a model, evaluates it, and deploys it once somebody approves.
  workflow:
    inputs:
      dataset: { type: string, default: clicks-2027-01, description: The table to train on. }
      epochs: { type: int, default: 3, description: Passes over the data. }
      broken: { type: bool, default: false, description: Makes the evaluation fail. }
      regions: { type: list, default: [eu, us], description: Where to deploy. }
    nodes:
      extract:
        task: &quick { image: busybox:1.37, command: [sleep, "0.6"] }
      features:
        after: [extract]
        task: { <<: *quick, array: { size: 48, parallelism: 16 } }
      baseline:
        after: [extract]
        task: { image: busybox:1.37, command: [sleep, "2.5"] }
      train:
        after: [features]
        task:
          image: busybox:1.37
          retries: 2
          command: [sh, -c, 'sleep 1.2; [ "$SORTIE_ATTEMPT" = 1 ] || { echo "the loss is NaN" >&2; exit 1; }']
      evaluate:
        after: [train, baseline]
        inputs: { broken: "${{ inputs.broken }}" }
        workflow:
          inputs: { broken: false }
          nodes:
            accuracy: { task: *quick }
            latency: { task: { image: busybox:1.37, command: [sleep, "1.4"] } }
            fairness:
              task:
                image: busybox:1.37
                env: { BROKEN: "${{ inputs.broken }}" }
                command: [sh, -c, 'sleep 1; [ "$BROKEN" = false ] || { echo "the parity gap is 0.14" >&2; exit 2; }']
      review:
        after: [evaluate]
        gate: { approve: Deploy this model to production? }
      deploy:
        after: [review]
        task: *quick
    finally:
      notify: { task: *quick }
---
apiVersion: sortie.dev/v1
kind: Workflow
metadata: { name: release-41, labels: { team: search } }
spec: { ref: release, inputs: { broken: true } }
---
apiVersion: sortie.dev/v1
kind: Workflow
metadata: { name: release-42, labels: { team: search } }
spec: { ref: release }
---
apiVersion: sortie.dev/v1
kind: Task
metadata: { name: sweep-lr, namespace: research }
spec: { image: busybox:1.37, command: [sleep, "3600"], pool: { name: gpus, tokens: 2 }, array: { size: 24 } }
---
apiVersion: sortie.dev/v1
kind: Task
metadata: { name: embed-catalog }
spec: { image: busybox:1.37, command: [sleep, "3600"], pool: { name: gpus, tokens: 4 } }
---
apiVersion: sortie.dev/v1
kind: Schedule
metadata: { name: refresh-index }
spec:
  cron: "* * * * *"
  timeZone: Europe/Berlin
  task: { image: busybox:1.37, command: ["true"] }
---
apiVersion: sortie.dev/v1
kind: Pipeline
metadata: { name: thumbnails }
spec: { image: busybox:1.37, command: [sleep, "3600"], replicas: 2 }
