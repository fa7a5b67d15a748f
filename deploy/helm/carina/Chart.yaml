apiVersion: v2
name: carina
description: A compiler for Arm Ethos-U NPUs, as a gRPC service with a shared cache
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
