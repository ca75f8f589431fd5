apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: "@NODE_IP@"
nodeRegistration:
  name: node1
  criSocket: unix:///run/containerd/containerd.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: embedded
kubernetesVersion: v1.34.3
certificatesDir: "@STATE@/pki"
encryptionAlgorithm: ECDSA-P256
apiServer:
  certSANs: [127.0.0.1]
