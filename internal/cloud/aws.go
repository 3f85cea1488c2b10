package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"
)

// tokenTimeout leaves time for IMDSv1 when the hop limit swallows the token.
const tokenTimeout = time.Second

// ErrHopLimit marks metadata that wants a token but whose token never arrived.
var ErrHopLimit = errors.New("the request for an IMDSv2 token got no answer, most likely because of the hop limit")

// imdsClient is the SDK's client on our transport.
type imdsClient struct {
	*imds.Client
	service   *metadata
	base      string
	tokenLost atomic.Bool
}

func newIMDS(service *metadata) *imdsClient {
	usual := linkLocalURL
	if strings.EqualFold(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"), "IPv6") {
		usual = "http://[fd00:ec2::254]"
	}
	c := &imdsClient{service: service}
	c.base = cmp.Or(service.base, strings.TrimRight(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/"), usual)
	options := imds.Options{Endpoint: c.base, HTTPClient: c, Retryer: aws.NopRetryer{}, Logger: logging.Nop{}}
	if service.base != "" {
		options.ClientEnableState = imds.ClientEnabled
	}
	c.Client = imds.New(options)
	return c
}

// Do restores the base URL's path, which the SDK drops, and hurries the token.
func (c *imdsClient) Do(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if req.Method == http.MethodPut {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, tokenTimeout)
		defer cancel()
	}
	address, err := url.Parse(c.base + req.URL.EscapedPath())
	if err != nil {
		return nil, err
	}
	req = req.Clone(ctx)
	req.URL = address
	resp, _, err := c.service.send(req)
	if req.Method == http.MethodPut && ctx.Err() != nil && err != nil {
		c.tokenLost.Store(true)
	}
	// The SDK would wrap a 401 in an error that cannot be unwrapped.
	if req.Method == http.MethodGet && err == nil && resp.StatusCode != http.StatusOK {
		return nil, &statusError{address.String(), resp.StatusCode}
	}
	return resp, err
}

func (c *imdsClient) url(path string) string { return c.base + "/latest/meta-data/" + path }

func (c *imdsClient) get(ctx context.Context, path string) (string, error) {
	out, err := c.GetMetadata(ctx, &imds.GetMetadataInput{Path: cmp.Or(path, "/")})
	var failed *requestError
	var refused *statusError
	switch {
	case err == nil:
		defer out.Content.Close()
		body, err := io.ReadAll(out.Content)
		return string(body), err
	case errors.As(err, &failed):
		return "", failed
	case ctx.Err() != nil:
		return "", fmt.Errorf("GET %s: no complete answer in time", c.url(path))
	case errors.As(err, &refused) && refused.code == http.StatusUnauthorized && c.tokenLost.Load():
		return "", fmt.Errorf("%w; %w", refused, ErrHopLimit)
	case refused != nil:
		return "", refused
	}
	return "", err
}

func describeAWS(ctx context.Context, c *imdsClient, whole bool) (Instance, error) {
	id, err := c.get(ctx, "instance-id")
	if err != nil {
		return Instance{}, err
	}
	if id = strings.TrimSpace(id); !strings.HasPrefix(id, "i-") {
		return Instance{}, fmt.Errorf("GET %s: %.40q is not an instance id", c.url("instance-id"), id)
	}
	paths := []string{""}
	if !whole {
		paths = []string{"local-hostname", "local-ipv4", "ipv6", "public-hostname", "public-ipv4", "placement/availability-zone", "placement/region"}
	}
	tree, err := walk(ctx, c.get, paths...)
	if err != nil {
		return Instance{}, err
	}
	instance := fromEC2Tree(tree)
	instance.ID, instance.Tree = id, tree
	instance.Zone = Text(tree, "placement", "availability-zone")
	instance.Region = cmp.Or(Text(tree, "placement", "region"), regionOf(instance.Zone))
	_, err = c.service.get(ctx, c.url("instance-id"), nil)
	instance.TokenRequired = hasStatus(err, http.StatusUnauthorized)
	return instance, nil
}

// fromEC2Tree reads the keys that OpenStack serves too.
func fromEC2Tree(tree map[string]any) Instance {
	instance := Instance{
		PublicHostname: Text(tree, "public-hostname"),
		PrivateIPs:     appendIPs(nil, Text(tree, "local-ipv4")+","+Text(tree, "ipv6")),
		PublicIPs:      appendIPs(nil, Text(tree, "public-ipv4")),
	}
	if fields := strings.Fields(Text(tree, "local-hostname")); len(fields) > 0 {
		instance.Hostname, instance.ExtraDomains = fields[0], fields[1:]
	}
	return instance
}

// regionOf cuts a zone after its first number, which suits Local Zones (us-west-2-lax-1a) too.
func regionOf(zone string) string {
	const digits = "0123456789"
	start := strings.IndexAny(zone, digits)
	if start < 0 {
		return ""
	}
	return strings.TrimSuffix(zone, strings.TrimLeft(zone[start:], digits))
}
