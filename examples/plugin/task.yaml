apiVersion: sortie.dev/v1
kind: Task
metadata:
  generateName: poll-
spec:
  plugin: poll
  with:
    until: test $(($(date +%s) % 5)) = 0
  timeout: 1m
