pools:
  gpus: { size: 8 }
  licences: { size: 2 }
logLinks:
  - { name: Grafana, url: "https://grafana.example/explore?pod=${{ pod }}" }
