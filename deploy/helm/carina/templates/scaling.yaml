apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "carina.metadata" (list . "server") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "carina.selector" (list . "server") | nindent 6 }}
{{- if .Values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "carina.metadata" (list . "server") | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "carina.name" . }} }
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ .Values.autoscaling.cpuPercent }} }
{{- end }}
