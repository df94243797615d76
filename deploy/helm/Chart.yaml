apiVersion: v2
name: draftgate
description: An approval queue for messages that automations and AI agents propose
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
