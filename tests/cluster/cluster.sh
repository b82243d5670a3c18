#!/bin/bash
# A one-node Kubernetes cluster from conda-forge's programs and the system's containerd. Needs root.
#
#   cluster.sh DIR COMMAND...    starts it in DIR, runs COMMAND, and stops it; DIR may be used again
#
# It has its own network, mounts and processes, so it leaves Docker and the firewall alone, and ends whole. Outside
# it only the API server can be reached. COMMAND gets KUBECONFIG, with the rights of docs/running.md in one
# namespace, ADMIN_KUBECONFIG, and WORKER_IMAGE.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
dir=$(realpath -m "$1")
shift
name=gossiplab-cluster
tools=${XDG_CACHE_HOME:-$HOME/.cache}/gossiplab-kubernetes/tools
outside=10.213.0.1 inside=10.213.0.2 gateway=10.214.0.1
export PATH=$PATH:$tools/bin

# retry COMMAND...
retry() {
    for _ in $(seq 300); do
        "$@" >/dev/null 2>&1 && return
        sleep 1
    done
    tail -n 5 "$dir"/logs/* >&2
    "$@"
}

# kubeconfig USER NAMESPACE
kubeconfig() {
    cat >"$dir/$1.yaml" <<EOF
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://$inside:6443", certificate-authority: $dir/tls.pem}}]
contexts: [{name: test, context: {cluster: test, user: $1, namespace: $2}}]
users: [{name: $1, user: {token: $(grep ",$1," "$dir/tokens.csv" | cut -d, -f1)}}]
EOF
}

configure() {
    openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=$name -addext "subjectAltName=IP:$inside" \
        -keyout tls.key -out tls.pem 2>/dev/null
    printf '%s,admin,1,system:masters\n%s,researcher,2\n' "$(openssl rand -hex 16)" "$(openssl rand -hex 16)" >tokens.csv
    kubeconfig admin lab
    kubeconfig researcher lab
    cat >containerd.toml <<EOF
version = 2
root = "$dir/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "$dir/containerd/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/$name:pause"
restrict_oom_score_adj = true  # root may lack CAP_SYS_RESOURCE
cni = {bin_dir = "$(dirname "$(find "$tools" -name host-local)")", conf_dir = "$dir/cni"}
EOF
    cat >cni/pods.conflist <<EOF
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": "${gateway%.*}.0/24", "dataDir": "/run/addresses"}}]}
EOF
    cat >kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: false}, x509: {clientCAFile: $dir/tls.pem}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$gateway]
clusterDomain: cluster.local
cgroupRoot: /$name
failSwapOn: false
failCgroupV1: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
volumePluginDir: /run/volume-plugins
evictionHard: {nodefs.available: 1Gi}
imageGCHighThresholdPercent: 100
EOF
    cat >Corefile <<EOF
cluster.local {
    bind $gateway
    kubernetes cluster.local {
        kubeconfig $dir/admin.yaml test
    }
}
EOF
}

# The first process of the cluster's namespaces.
serve() {
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /var/log
    rm -rf lib && mkdir lib && mount --bind lib /var/lib
    echo "nameserver $gateway" >/run/resolv.conf
    mount --bind /run/resolv.conf /etc/resolv.conf
    # The kubelet would set these for the whole machine. It gets files of its own.
    for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
        [ -e "/proc/sys/$setting" ] && cp "/proc/sys/$setting" "/run/${setting##*/}" && mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
    done
    mount --make-rshared /
    ip link add pods type bridge
    ip address add $gateway/24 dev pods
    ip link set pods up

    start() { "$@" >"logs/$1" 2>&1 & }
    start containerd --config containerd.toml
    start etcd --data-dir /run/etcd --heartbeat-interval 1000 --election-timeout 5000
    start kube-apiserver --etcd-servers http://localhost:2379 --advertise-address $inside --watch-cache=false \
        --tls-cert-file tls.pem --tls-private-key-file tls.key --token-auth-file tokens.csv --authorization-mode RBAC \
        --kubelet-client-certificate tls.pem --kubelet-client-key tls.key --service-cluster-ip-range 10.215.0.0/24 \
        --service-account-issuer $name --service-account-key-file tls.key --service-account-signing-key-file tls.key
    retry ctr version
    if [ -e images.tar ]; then
        ctr -n k8s.io images import images.tar
        rm images.tar
    fi
    retry kubectl get --raw /readyz
    start kube-controller-manager --kubeconfig admin.yaml --leader-elect=false --secure-port 0 --root-ca-file tls.pem
    start kube-scheduler --kubeconfig admin.yaml --leader-elect=false --secure-port 0
    start kubelet --kubeconfig admin.yaml --config kubelet.yaml --node-ip $inside --hostname-override $inside
    start coredns
    wait
}

cgroups() {
    if [ -e /sys/fs/cgroup/cgroup.controllers ]; then echo /sys/fs/cgroup/$name; else printf "%s$name\n" /sys/fs/cgroup/*/; fi
}

stop() {
    if [ -n "${cluster:-}" ]; then
        kill -KILL "$cluster" 2>/dev/null || true # which ends every process of its namespace
        wait "$cluster" 2>/dev/null || true
    fi
    for group in $(cgroups); do
        [ ! -d "$group" ] || retry find "$group" -depth -type d -delete
    done
    ip link delete gossiplab0 2>/dev/null || true
    ip netns delete $name
}

if [ "$1" = --serve ]; then
    serve
    exit
fi

[ -x "$tools/bin/kubelet" ] || micromamba create --yes --quiet --prefix "$tools" --channel conda-forge \
    kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd coredns cni-plugins
mkdir -p "$dir/logs" "$dir/cni"
chmod 700 "$dir"
if [ ! -d "$dir/containerd" ]; then
    image=$("$here/../../.venv/bin/python" -c \
        'from gossiplab.runtimes.docker.runtime import DockerRuntime; print(DockerRuntime().setup.image)')
    docker tag "$image" $name:worker
    # With no Python on its path, the pause image also serves as a wrong one.
    printf 'FROM %s\nENV PATH=/nowhere\nENTRYPOINT ["/bin/sleep", "infinity"]\n' "$image" |
        DOCKER_BUILDKIT=0 docker build --quiet --tag $name:pause -
    docker save --output "$dir/images.tar" $name:worker $name:pause
    docker rmi $name:pause $name:worker
fi
(cd "$dir" && configure)

ip netns add $name # fails while another such cluster runs
trap stop EXIT
trap 'exit 130' INT TERM
ip link add gossiplab0 type veth peer name eth0 netns $name
ip address add $outside/30 dev gossiplab0
ip link set gossiplab0 up
ip -n $name address add $inside/30 dev eth0
ip -n $name link set eth0 up
ip -n $name link set lo up
cgroups | xargs mkdir -p
export ADMIN_KUBECONFIG=$dir/admin.yaml KUBECONFIG=$dir/admin.yaml WORKER_IMAGE=$name:worker
env -C "$dir" nsenter --net=/run/netns/$name unshare --pid --mount-proc --kill-child "$here/cluster.sh" "$dir" --serve &
cluster=$!

while [ -e "$dir/images.tar" ] && kill -0 "$cluster"; do sleep 1; done # the import takes minutes
retry kubectl wait --for condition=Ready node/$inside --timeout 1s
sed "s|STORAGE|$dir/claim|" "$here/lab.yaml" | kubectl create --filename - >/dev/null
rm -rf "$dir/claim" && mkdir -m 777 "$dir/claim"
retry kubectl get serviceaccount default
KUBECONFIG=$dir/researcher.yaml "$@"
