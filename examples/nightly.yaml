# Runs at 02:30 each night, Berlin time, for the date of that night. It needs an engine that stays up: `sortie up`.
#   sortie run examples/nightly.yaml
#   sortie backfill nightly --from 3d --parallelism 2
#   sortie get nightly
#   sortie delete nightly
apiVersion: sortie.dev/v1
kind: Schedule
metadata:
  name: nightly
spec:
  cron: 30 2 * * *
  timeZone: Europe/Berlin
  overlap: Queue
  task:
    image: busybox:1.37
    env:
      DAY: ${{ run.scheduledTime.substring(0, 10) }}
    command: [sh, -c, 'echo "{\"day\": \"$DAY\"}" > "$SORTIE_OUTPUT"']
