package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

const (
	apiTimeout    = 5 * time.Second
	apiAttempts   = 4
	apiMaxBackoff = 500 * time.Millisecond
)

// ErrNoCredentials marks an EC2 API that was not asked.
var ErrNoCredentials = errors.New("no AWS credentials")

// ErrRoleSkipped marks an EC2 API that Query.SkipInstanceRole kept from being asked.
var ErrRoleSkipped = errors.New("the instance role is not used")

type noRole struct{}

func (noRole) GetMetadata(context.Context, *imds.GetMetadataInput, ...func(*imds.Options)) (*imds.GetMetadataOutput, error) {
	return nil, ErrRoleSkipped
}

type boundedClient struct{ aws.HTTPClient }

func (c boundedClient) Do(req *http.Request) (*http.Response, error) {
	resp, err := c.HTTPClient.Do(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
	}
	return resp, err
}

// askEC2 fills in the instance's name and tags.
func askEC2(ctx context.Context, metadata *imdsClient, useRole bool, instance *Instance) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(instance.Region),
		config.WithLogger(logging.Nop{}),
		// The "auto" mode would ask metadata for the region with a client of its own.
		config.WithDefaultsMode(aws.DefaultsModeStandard),
		config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) {
			if o.Client = metadata.Client; !useRole {
				o.Client = noRole{}
			}
		}))
	if err != nil {
		return fmt.Errorf("reading the AWS configuration: %w", err)
	}
	switch _, err := cfg.Credentials.Retrieve(ctx); {
	case errors.Is(err, ErrRoleSkipped):
		return fmt.Errorf("%w in the environment or ~/.aws, and %w", ErrNoCredentials, ErrRoleSkipped)
	case hasStatus(err, http.StatusNotFound):
		return fmt.Errorf("%w in the environment or ~/.aws, and the instance has no role", ErrNoCredentials)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrNoCredentials, err)
	}
	client := ec2.NewFromConfig(cfg, func(o *ec2.Options) {
		o.Retryer = retry.AddWithMaxBackoffDelay(retry.AddWithMaxAttempts(retry.NewStandard(), apiAttempts), apiMaxBackoff)
	})
	out, err := client.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{instance.ID}},
		func(o *ec2.Options) { o.HTTPClient = boundedClient{o.HTTPClient} })
	var refusal smithy.APIError
	switch {
	case errors.As(err, &refusal):
		return fmt.Errorf("DescribeInstances: %s: %.200s", refusal.ErrorCode(), refusal.ErrorMessage())
	case err != nil:
		return err
	}
	for _, reservation := range out.Reservations {
		for _, found := range reservation.Instances {
			if aws.ToString(found.InstanceId) != instance.ID {
				continue
			}
			instance.Name = aws.ToString(found.PrivateDnsName)
			for _, tag := range found.Tags {
				instance.TagKeys = append(instance.TagKeys, aws.ToString(tag.Key))
			}
			slices.Sort(instance.TagKeys)
			return nil
		}
	}
	return fmt.Errorf("DescribeInstances: the answer does not list %s", instance.ID)
}
