package adls

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"golang.org/x/time/rate"
)

// apiVersion is the version of the Blob API that every request asks for. The SDK's own is the newest,
// which a region refuses until it has been rolled out there.
const apiVersion = "2026-02-06"

// pinVersion sets apiVersion on each request, before it is signed.
type pinVersion struct{}

// Do implements policy.Policy.
func (pinVersion) Do(request *policy.Request) (*http.Response, error) {
	request.Raw().Header["x-ms-version"] = []string{apiVersion} // the SDK's own key is in lower case
	return request.Next()
}

// Options says how to reach a storage account. Exactly one of Key, SAS and Identity is set: no other credential is ever looked for.
type Options struct {
	Key      string
	SAS      string
	Identity *Identity
	// BytesPerSecond caps all uploads together. 0 is no cap.
	BytesPerSecond int64
}

// Open prepares a client for a folder. It sends no request.
func Open(location Location, options Options) (*Folder, error) {
	link := &transport{next: http.DefaultTransport.(*http.Transport).Clone()}
	link.next.DialContext = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	link.next.MaxIdleConnsPerHost = 2 * parallelBlocks
	link.next.ResponseHeaderTimeout = 2 * time.Minute
	if options.BytesPerSecond > 0 {
		link.limiter = rate.NewLimiter(rate.Limit(options.BytesPerSecond), pacingBurst)
	}
	settings := &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport:       link,
		PerCallPolicies: []policy.Policy{pinVersion{}},
		Telemetry:       policy.TelemetryOptions{ApplicationID: "lakegate"},
		// The SDK retries broken connections, 408, 429, 500, 502, 503 and 504, and obeys Retry-After.
		Retry: policy.RetryOptions{
			MaxRetries: 6, TryTimeout: 10 * time.Minute,
			RetryDelay: 500 * time.Millisecond, MaxRetryDelay: time.Minute,
		},
	}}
	f := &Folder{location: location, slots: make(chan struct{}, parallelBlocks), advice: options.advice()}
	var err error
	if f.client, err = f.newClient(options, link, settings); err != nil {
		return nil, err
	}
	return f, nil
}

func (o Options) advice() string {
	if o.Identity != nil {
		return "that the identity has the role Storage Blob Data Contributor on the container"
	}
	return "the key, or that the SAS has not expired and grants read, create, write, delete and list"
}

// newClient sets the folder's grant too, from the same credential.
func (f *Folder) newClient(options Options, link *transport, settings *container.ClientOptions) (*container.Client, error) {
	location := f.location
	address := location.endpoint + "/" + location.container
	if options.Identity != nil {
		credential, err := options.Identity.credential()
		if err != nil {
			return nil, err
		}
		// ParseLocation accepts http:// on loopback only.
		settings.InsecureAllowCredentialWithHTTP = strings.HasPrefix(address, "http://")
		f.grant = grantByIdentity(credential)
		return container.NewClient(address, credential, settings)
	}
	if (options.Key == "") == (options.SAS == "") {
		return nil, errors.New("give either an account key or a SAS")
	}
	if options.SAS != "" {
		link.sas = strings.TrimPrefix(strings.TrimSpace(options.SAS), "?")
		if values, err := url.ParseQuery(link.sas); err != nil || !values.Has("sig") || !values.Has("sv") || strings.Contains(link.sas, "?") {
			return nil, errors.New("the SAS is not a token like sv=...&sig=...; copy the token alone, without the URL before it")
		}
		f.grant = grantBySAS(link.sas)
		return container.NewClientWithNoCredential(address, settings)
	}
	key, err := container.NewSharedKeyCredential(location.account, strings.TrimSpace(options.Key))
	if err != nil {
		return nil, fmt.Errorf("the key of storage account %s is not base64; copy the key alone, not the connection string", location.account)
	}
	f.grant = grantByKey(key)
	return container.NewClientWithSharedKeyCredential(address, key, settings)
}
