apiVersion: v2
name: lastcall
description: Ends stuck batch pods with the right outcome, and says why
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
