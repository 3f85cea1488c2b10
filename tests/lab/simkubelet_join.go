package lab

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"
)

func (k *SimKubelet) join(ctx context.Context, client *Client) error {
	pause(ctx, k.options.StartAfter)
	if !k.options.HasClientCertificate {
		certificate, err := k.obtain(ctx, client, CSR{Node: k.Name}, &k.clientCSRs)
		if err != nil {
			return err
		}
		client = k.cluster.newClient(k.options.Host, "", *certificate)
	}
	defer client.http.CloseIdleConnections()

	steps := []func(context.Context, *Client) error{k.register, k.obtainServing}
	switch {
	case k.options.NeverRegister:
		steps = nil
	case k.options.Serving != Requested:
		steps = steps[:1]
	case k.cluster.old():
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

func (k *SimKubelet) obtainServing(ctx context.Context, client *Client) error {
	pause(ctx, k.options.ServingAfter)
	sans := []string{k.Name, k.Address.String()}
	if k.cluster.old() {
		// In place of the empty name a real one puts its --hostname-override, as it was typed.
		sans = append(sans, "", "fe80::f845:11ff:fe9f:5bab")
	}
	request := CSR{Node: k.Name, Serving: true, SANs: slices.Concat(sans, k.options.ExtraAddresses, k.options.ExtraSANs)}
	certificate, err := k.obtain(ctx, client, request, &k.servingCSRs)
	k.serving.Store(certificate)
	return err
}

// obtain files a request, adds its name to filed, and waits for the certificate.
func (k *SimKubelet) obtain(ctx context.Context, client *Client, request CSR, filed *[]string) (*tls.Certificate, error) {
	for {
		request.Key = newKey()
		if k.cluster.old() && !request.Serving {
			request.Name = "node-csr-" + rand.Text()
		}
		object, err := k.cluster.csrObject(request)
		if err != nil {
			return nil, err
		}
		if object, err = k.call(ctx, client, http.MethodPost, k.cluster.CSRPath(""), object); StatusCode(err) == http.StatusConflict {
			continue
		} else if err != nil {
			return nil, err
		}
		name := object.Text("metadata", "name")
		k.mu.Lock()
		*filed = append(*filed, name)
		k.mu.Unlock()

		outcome := k.cluster.feed.outcome(object.Text("metadata", "uid"))
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-outcome.known:
		}
		if block, _ := pem.Decode(outcome.certificate); block != nil {
			return &tls.Certificate{Certificate: [][]byte{block.Bytes}, PrivateKey: request.Key}, nil
		}
		if !k.options.AskAgain {
			return nil, fmt.Errorf("%s was denied, failed or deleted", name)
		}
		pause(ctx, 2*time.Second)
	}
}

func (k *SimKubelet) register(ctx context.Context, client *Client) error {
	status := k.status()
	_, err := k.call(ctx, client, http.MethodPost, "/api/v1/nodes", Object{
		"metadata": Object{"name": k.Name, "labels": Object{"kubernetes.io/hostname": k.Name[:min(len(k.Name), 63)]}},
		"status":   status,
	})
	if StatusCode(err) == http.StatusConflict {
		_, err = k.call(ctx, client, http.MethodPatch, "/api/v1/nodes/"+k.Name+"/status", Object{"status": status})
	}
	return err
}

func (k *SimKubelet) status() Object {
	addresses := []Object{{"type": "InternalIP", "address": k.Address.String()}, {"type": "Hostname", "address": k.Name}}
	for _, address := range k.options.ExtraAddresses {
		kind := "InternalDNS"
		if net.ParseIP(address) != nil {
			kind = "ExternalIP"
		}
		addresses = append(addresses, Object{"type": kind, "address": address})
	}
	now := time.Now().UTC().Format(time.RFC3339)
	ready := Object{"type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": now, "lastTransitionTime": now}
	if k.options.NotReady {
		ready["status"], ready["reason"] = "False", "KubeletNotReady"
	}
	capacity := Object{"cpu": "2", "memory": "8Gi", "pods": "110"}
	return Object{
		"addresses": addresses, "conditions": []Object{ready}, "capacity": capacity, "allocatable": capacity,
		"daemonEndpoints": Object{"kubeletEndpoint": Object{"Port": kubeletPort}},
		"nodeInfo":        Object{"kubeletVersion": "v" + k.cluster.Version + ".0"},
	}
}

// call repeats a request until the API server gives an answer that would not change. An API server that has just
// started says 401 and 403 until its caches are full.
func (k *SimKubelet) call(ctx context.Context, client *Client, method, path string, body Object) (Object, error) {
	// A kubelet on a host may hang on a packet filter, and must not hold a slot meanwhile.
	slots := k.cluster.slots
	if k.options.Host != nil {
		slots = make(chan struct{}, 1)
	}
	for ctx.Err() == nil {
		slots <- struct{}{}
		answer, err := client.do(ctx, method, path, body)
		<-slots
		final := []int{http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity}
		if err == nil || slices.Contains(final, StatusCode(err)) {
			return answer, err
		}
		k.mu.Lock()
		k.lastErr = err
		k.mu.Unlock()
		pause(ctx, 250*time.Millisecond)
	}
	return nil, ctx.Err()
}
