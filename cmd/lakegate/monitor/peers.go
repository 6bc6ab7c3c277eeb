package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"lakegate/cmd/lakegate/config"
)

const (
	peerTimeout = 8 * time.Second
	// maxPeerBytes holds a day's history of several thousand tables.
	maxPeerBytes = 64 << 20
)

// peerClient takes no proxy and follows no redirect, so that the token goes only where the config says.
var peerClient = &http.Client{
	Timeout: peerTimeout, Transport: &http.Transport{IdleConnTimeout: time.Minute},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// peerAnswer is what one of metrics.peers said.
type peerAnswer[T any] struct {
	URL   string
	Value T
	Err   error
}

// askPeers gets a path from all peers at once. The answers are in the config's order.
func askPeers[T any](ctx context.Context, c config.Metrics, path string) []peerAnswer[T] {
	answers := make([]peerAnswer[T], len(c.Peers))
	var asking sync.WaitGroup
	for i, peer := range c.Peers {
		answer := &answers[i]
		answer.URL = strings.TrimSuffix(peer, "/")
		asking.Go(func() { answer.Err = askPeer(ctx, answer.URL+path, c.Token, &answer.Value) })
	}
	asking.Wait()
	return answers
}

func askPeer(ctx context.Context, address, token string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := peerClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		if err := json.NewDecoder(io.LimitReader(response.Body, maxPeerBytes)).Decode(into); err != nil {
			return fmt.Errorf("its answer is no report of up to %d MiB: %w", maxPeerBytes>>20, err)
		}
		return nil
	case http.StatusUnauthorized:
		return errors.New("it refused the token: give both the same metrics.token, and name its metrics.listen address in metrics.peers")
	}
	return fmt.Errorf("it answered %d: see its log, and check that metrics.peers names its metrics.listen address", response.StatusCode)
}
