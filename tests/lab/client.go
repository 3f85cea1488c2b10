package lab

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A Client speaks JSON to an API server as one identity.
type Client struct {
	url, token string
	http       *http.Client
}

// An APIError is an answer outside the 200s.
type APIError struct {
	Code    int
	Message string
}

func (e *APIError) Error() string { return fmt.Sprintf("status %d: %s", e.Code, e.Message) }

// StatusCode returns the code of an [APIError], and 0 for any other error.
func StatusCode(err error) int {
	if refusal, ok := errors.AsType[*APIError](err); ok {
		return refusal.Code
	}
	return 0
}

// Client returns a client for an identity. Unlike the cluster's own Get and the like, it hands errors back.
func (c *Cluster) Client(t T, id Identity) *Client {
	t.Helper()
	key := fmt.Sprintf("%q", id)
	client, known := c.clients.Load(key)
	if !known {
		var certificates []tls.Certificate
		if id.Token == "" {
			certificates = append(certificates, c.Credentials(t, id).TLS(t))
		}
		client, _ = c.clients.LoadOrStore(key, c.newClient(nil, id.Token, certificates...))
	}
	return client.(*Client)
}

func (c *Cluster) newClient(from *Host, token string, certificates ...tls.Certificate) *Client {
	return &Client{url: c.URL, token: token, http: &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: c.CA.Pool(), Certificates: certificates},
		DialContext:     from.Dial, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
	}}}
}

// Do makes one request. body is nil, a string of JSON, or a value to encode; a PATCH is a JSON merge patch.
// An answer that is no JSON object, such as that of /healthz, comes back under the key "body".
func (c *Client) Do(method, path string, body any) (Object, error) {
	return c.do(context.Background(), method, path, body)
}

func (c *Client) do(ctx context.Context, method, path string, body any) (Object, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var answer Object
	if json.Unmarshal(text, &answer) != nil {
		answer = Object{"body": string(text)}
	}
	if response.StatusCode/100 != 2 {
		return nil, &APIError{response.StatusCode, cmp.Or(answer.Text("message"), string(text))}
	}
	return answer, nil
}

func (c *Client) send(ctx context.Context, method, path string, body any) (response *http.Response, err error) {
	var content []byte
	if text, ok := body.(string); ok {
		content = []byte(text)
	} else if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.http.Do(request)
}

// Get reads an object or a list with full rights. It, Create, Update, Patch and Delete fail the test on any error, and
// are left out of the audit log.
func (c *Cluster) Get(t T, path string) Object {
	t.Helper()
	return c.call(t, http.MethodGet, path, nil)
}

// Create posts an object to a collection.
func (c *Cluster) Create(t T, path string, body any) Object {
	t.Helper()
	return c.call(t, http.MethodPost, path, body)
}

// Patch applies a JSON merge patch.
func (c *Cluster) Patch(t T, path string, body any) Object {
	t.Helper()
	return c.call(t, http.MethodPatch, path, body)
}

// Delete removes an object or a collection.
func (c *Cluster) Delete(t T, path string) {
	t.Helper()
	c.call(t, http.MethodDelete, path, nil)
}

// Exists reports whether there is an object at path.
func (c *Cluster) Exists(t T, path string) bool {
	t.Helper()
	_, err := c.own.Do(http.MethodGet, path, nil)
	if StatusCode(err) == http.StatusNotFound {
		return false
	}
	must(t, err, "GET "+path)
	return true
}

// KubeletHealth asks a node's kubelet for /healthz through the API server.
func (c *Cluster) KubeletHealth(node string) error {
	_, err := c.own.Do(http.MethodGet, "/api/v1/nodes/"+node+"/proxy/healthz", nil)
	return err
}

func (c *Cluster) call(t T, method, path string, body any) Object {
	t.Helper()
	answer, err := c.own.Do(method, path, body)
	must(t, err, method+" "+path)
	return answer
}
