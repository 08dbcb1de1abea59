apiVersion: sortie.dev/v1
kind: Task
metadata: { generateName: squares- }
spec:
  image: busybox:1.37
  array: { items: [1, 2, 3], parallelism: 2 }
  env: { ITEM: "${{ item }}" }
  command: [sh, -c, 'echo "{\"square\": $((ITEM * ITEM))}" > "$SORTIE_OUTPUT"']
  retries: 2
