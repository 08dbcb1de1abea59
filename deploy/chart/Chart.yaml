apiVersion: v2
name: sortie
description: A task engine for Kubernetes, with its NATS and its data store.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
