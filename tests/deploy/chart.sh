#!/usr/bin/env bash
# Installs and upgrades the chart on a Kubernetes API server of its own, which enforces the restricted pod security level.
source tests/deploy/common.sh

export KUBECONFIG=$work/kubeconfig
token=$(openssl rand -hex 16)
echo "$token,admin,1,system:masters" >"$work/tokens.csv"
openssl genrsa -out "$work/accounts.key" 2048
etcd --data-dir "$work/etcd" --listen-client-urls http://127.0.0.1:23790 --advertise-client-urls http://127.0.0.1:23790 \
  --listen-peer-urls http://127.0.0.1:23800 &>"$work/etcd.log" &
started+=($!)
kube-apiserver --etcd-servers http://127.0.0.1:23790 --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
  --secure-port 16443 --cert-dir "$work" --token-auth-file "$work/tokens.csv" --endpoint-reconciler-type none \
  --service-cluster-ip-range 10.96.0.0/24 --service-account-issuer test --service-account-key-file "$work/accounts.key" \
  --service-account-signing-key-file "$work/accounts.key" &>"$work/apiserver.log" &
started+=($!)
{
  kubectl config set-cluster test --server https://127.0.0.1:16443 --certificate-authority "$work/apiserver.crt"
  kubectl config set-credentials test --token "$token"
  kubectl config set-context test --cluster test --user test --namespace farm
  kubectl config use-context test
} >/dev/null
await kubectl get --raw /readyz
kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
  --controllers deployment,replicaset,serviceaccount &>"$work/controllers.log" &
started+=($!)
kubectl create namespace farm
kubectl label namespace farm pod-security.kubernetes.io/enforce=restricted

has_pods() { (($(kubectl get pods -o name -l "app.kubernetes.io/component=$1" | wc -l) == $2)); }
secrets() { kubectl get secret carina -o 'jsonpath={.data}'; }

helm install carina deploy/helm/carina
await has_pods server 2
await has_pods redis 1
made=$(secrets)
certificate() { kubectl get secret carina-tls -o "jsonpath={.data.$1\\.crt}" | base64 -d; }
authority=$(certificate ca)
certificate tls | openssl verify -CAfile <(echo "$authority") -verify_hostname carina-headless.farm.svc
helm upgrade carina deploy/helm/carina --hide-notes
[[ $(certificate ca) == "$authority" ]]

helm upgrade carina deploy/helm/carina --hide-notes --set \
  autoscaling.enabled=true,ingress.enabled=true,ingress.host=carina.test,ingress.tlsSecret=web,tls.existingSecret=keys \
  --set tls.clientCertificates=true,monitoring.grafanaDashboard=true
[[ $(secrets) == "$made" ]]
kubectl get horizontalpodautoscaler/carina ingress/carina poddisruptionbudget/carina networkpolicy/carina-redis
kubectl get ingress carina -o yaml | grep proxy-body-size

helm upgrade carina deploy/helm/carina --hide-notes --reset-values \
  --set auth.existingSecret=mine,redis.url=rediss://redis.test,redis.existingSecret=mine,redis.caSecret=mine,tls.enabled=false
kubectl get deployment carina -o yaml | grep -e --allow-plaintext-tokens
[[ -z $(kubectl get deployment carina-redis --ignore-not-found) ]]
helm uninstall carina
