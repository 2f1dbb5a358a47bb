apiVersion: v2
name: ferrule
description: End-to-end encrypted MQTT, MQTT-SN and CoAP, with fault, threat and flaw detection
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
