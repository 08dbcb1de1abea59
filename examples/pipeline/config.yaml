streams:
  default: [JOBS]
