apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: "@STATE@/pki/ca.crt"
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
oomScoreAdj: 0 # root may lack CAP_SYS_RESOURCE
failSwapOn: false
clusterDNS: ["@NODE_IP@"]
clusterDomain: cluster.local
resolvConf: /dev/null
volumePluginDir: /run/volume-plugins
# Nothing can be pulled again, so no image may be collected.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 100Mi
