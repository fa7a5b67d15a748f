apiVersion: v1
kind: Service
metadata: {{- include "carina.metadata" (list . "server") | nindent 2 }}
spec:
  selector: {{- include "carina.selector" (list . "server") | nindent 4 }}
  ports:
    - { name: grpc, port: 7460, targetPort: grpc }
    - { name: http, port: 7461, targetPort: http }
---
# Its name resolves to every ready replica, so that a client can spread its calls.
apiVersion: v1
kind: Service
metadata: {{- include "carina.metadata" (list . "headless") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "carina.selector" (list . "server") | nindent 4 }}
  ports:
    - { name: grpc, port: 7460, targetPort: grpc }
