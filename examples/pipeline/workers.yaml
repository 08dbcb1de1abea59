# Workers that wake when the stream JOBS has messages, and go again when it is drained. docs/pipelines.md has the steps.
apiVersion: sortie.dev/v1
kind: Pipeline
metadata:
  name: workers
spec:
  autoscale: { stream: JOBS, consumer: workers, max: 3, messagesPerWorker: 10, idleAfter: 5s }
  image: busybox:1.37
  env:
    - name: QUEUE_URL
      # On a cluster, take it from the workers' own Secret:
      # valueFrom: { secretKeyRef: { name: queue, key: url } }
      value: nats://TOKEN@127.0.0.1:4222
  command:
    - sh
    - -c
    - |
      # A whole NATS client, so that the example needs no image of its own. Yours would use a library.
      address=${QUEUE_URL#*@} token=${QUEUE_URL%@*} pipe=$(mktemp -u)
      trap 'rm -f "$pipe"; exit 0' TERM
      mkfifo "$pipe"
      next() { printf 'PUB $JS.API.CONSUMER.MSG.NEXT.JOBS.workers inbox.%s 1\r\n1\r\n' "$ME"; }
      ME=$(tr -dc a-z0-9 < /dev/urandom | head -c 12)
      {
        printf 'CONNECT {"verbose":false,"auth_token":"%s"}\r\nSUB inbox.%s 1\r\n' "${token#*//}" "$ME"
        next
        while read -r verb _ _ ack _; do
          case $verb in
            PING*) printf 'PONG\r\n' ;;
            MSG) read -r job; sleep 0.1; echo "done: $job" >&2; printf 'PUB %s 0\r\n\r\n' "$ack"; next ;;
          esac
        done
      } < "$pipe" | nc "${address%:*}" "${address#*:}" > "$pipe" &
      wait
