package download

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"github.com/cenkalti/backoff/v5"
)

// request asks for a file from a byte on. A bad address, an unknown host and an untrusted one are permanent errors.
func request(ctx context.Context, url string, from int64) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil || (r.URL.Scheme != "http" && r.URL.Scheme != "https") {
		return nil, backoff.Permanent(errors.New("this is not an http:// or https:// address"))
	}
	r.Header.Set("Accept-Encoding", "identity") // or Go may unzip a .gz on the way
	if from > 0 {
		r.Header.Set("Range", fmt.Sprint("bytes=", from, "-"))
	}
	response, err := http.DefaultClient.Do(r)
	if err == nil {
		return response, nil
	}
	err = errors.Unwrap(err) // without the URL, which run adds
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	lookup, unresolved := errors.AsType[*net.DNSError](err)
	if untrusted || (unresolved && lookup.IsNotFound) {
		return nil, backoff.Permanent(err)
	}
	return nil, err
}

// statusError is permanent unless the server is busy or broken. It carries the pause that the server asks for.
func statusError(response *http.Response) error {
	err := fmt.Errorf("the server answered %s", response.Status)
	code := response.StatusCode
	if code < 500 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests {
		return backoff.Permanent(err)
	}
	if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 0 {
		return fmt.Errorf("%w (%w)", err, backoff.RetryAfter(min(seconds, int(maxPause.Seconds()))))
	}
	return err
}
