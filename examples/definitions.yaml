# Store a task under a name, and use it twice. Afterwards: sortie run --ref measure --input word=tree
apiVersion: sortie.dev/v1
kind: Definition
metadata:
  name: measure
spec:
  description: Counts the letters of a word.
  inputs:
    word: { type: string, description: What to measure. }
  task:
    image: busybox:1.37
    env: { WORD: "${{ inputs.word }}" }
    command: [sh, -c, 'echo "{\"letters\": ${#WORD}}" > "$SORTIE_OUTPUT"']
---
apiVersion: sortie.dev/v1
kind: Workflow
metadata:
  generateName: words-
spec:
  nodes:
    each:
      ref: measure
      array: { items: [one, three] }
      inputs: { word: "${{ item }}" }
    apart:
      ref: measure
      childRun: true
      inputs: { word: eleven }
  outputs:
    letters: ${{ nodes.each.outputs.letters + [nodes.apart.outputs.letters] }}
