package realkubelet

import (
	"maps"
	"os"
	"strconv"

	"sigs.k8s.io/yaml"

	"nodejoin/tests/lab"
)

const servingCert, servingKey = PKIDir + "/kubelet.crt", PKIDir + "/kubelet.key"

func (k *Kubelet) old() bool { return k.cluster.Version == "1.9" }

func (k *Kubelet) writeFiles(t lab.T) {
	t.Helper()
	if err := k.host.Do(func() error { return os.MkdirAll(ManifestsDir, 0o755) }); err != nil {
		t.Fatalf("realkubelet: %v", err)
	}
	k.host.WriteFile(t, CAFile, k.cluster.CA.Cert)
	if k.options.HasClientCertificate {
		k.host.WriteFile(t, Kubeconfig, k.cluster.KubeconfigText(t, lab.Node(k.Name)))
	} else {
		id := k.options.As
		if id.User == "" {
			id = lab.Bootstrap
		}
		k.cluster.AllowCSRs(t, id)
		k.host.WriteFile(t, BootstrapKubeconfig, k.cluster.KubeconfigText(t, id))
	}
	if k.options.Serving == lab.CASigned {
		pair := k.cluster.CA.Issue(t, lab.Certificate{CommonName: k.Name, SANs: []string{k.Name, k.host.Address.String()}})
		k.host.WriteFile(t, servingCert, pair.Cert)
		k.host.WriteFile(t, servingKey, pair.Key)
	}
	if !k.old() {
		text, err := yaml.Marshal(k.config())
		if err != nil {
			t.Fatalf("realkubelet: encoding the configuration: %v", err)
		}
		k.host.WriteFile(t, ConfigFile, string(text))
	}
}

func (k *Kubelet) flags() []string {
	flags := []string{
		"--kubeconfig=" + Kubeconfig, "--cert-dir=" + PKIDir, "--cloud-provider=", "--node-ip=" + k.host.Address.String(), "--v=2",
	}
	if !k.options.HasClientCertificate {
		flags = append(flags, "--bootstrap-kubeconfig="+BootstrapKubeconfig)
	}
	if k.options.HostnameOverride != "" {
		flags = append(flags, "--hostname-override="+k.options.HostnameOverride)
	}
	if !k.old() {
		return append(flags, "--config="+ConfigFile)
	}
	return append(flags,
		"--pod-manifest-path="+ManifestsDir, "--file-check-frequency=1s", "--allow-privileged",
		"--container-runtime=remote", "--container-runtime-endpoint=unix://"+runtimeSocket,
		"--client-ca-file="+CAFile, "--anonymous-auth=false", "--authorization-mode=Webhook",
		"--enable-server="+strconv.FormatBool(k.options.Serving != lab.NotServing),
		"--rotate-certificates="+strconv.FormatBool(!k.options.HasClientCertificate),
		"--feature-gates=RotateKubeletServerCertificate="+strconv.FormatBool(k.options.Serving == lab.Requested),
		"--cadvisor-port=0", "--read-only-port=0",
		// The rest keeps it from changing, or depending on, the real machine.
		"--cgroups-per-qos=false", "--enforce-node-allocatable=", "--make-iptables-util-chains=false", "--hairpin-mode=none",
		"--protect-kernel-defaults", "--oom-score-adj=0", "--fail-swap-on=false", "--eviction-hard=",
	)
}

func (k *Kubelet) config() lab.Object {
	config := lab.Object{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"staticPodPath": ManifestsDir, "fileCheckFrequency": "1s",
		"containerRuntimeEndpoint": "unix://" + runtimeSocket,
		"authentication":           lab.Object{"x509": lab.Object{"clientCAFile": CAFile}},
		"enableServer":             k.options.Serving != lab.NotServing,
		"rotateCertificates":       !k.options.HasClientCertificate,
		"serverTLSBootstrap":       k.options.Serving == lab.Requested,
		// The rest keeps it from changing, or depending on, the real machine.
		"cgroupsPerQOS": false, "enforceNodeAllocatable": []string{}, "makeIPTablesUtilChains": false, "hairpinMode": "none",
		"protectKernelDefaults": true, "oomScoreAdj": 0, "failSwapOn": false, "localStorageCapacityIsolation": false,
		"evictionHard": lab.Object{"memory.available": "0%"}, "imageGCHighThresholdPercent": 100,
	}
	if k.options.FastRestarts {
		config["featureGates"] = lab.Object{"KubeletCrashLoopBackOffMax": true}
		config["crashLoopBackOff"] = lab.Object{"maxContainerRestartPeriod": "1s"}
		// Otherwise only the next full sync, up to a minute later, would notice that the back-off is over.
		config["syncFrequency"] = "1s"
	}
	maps.Copy(config, k.options.Config)
	return config
}
