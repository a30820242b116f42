package download

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
)

func TestRetryAfterIsObeyedUpToALimit(t *testing.T) {
	for header, want := range map[string]time.Duration{"7": 7 * time.Second, "86400": maxPause} {
		asks := http.Header{"Retry-After": {header}}
		err := statusError(&http.Response{StatusCode: http.StatusTooManyRequests, Header: asks})
		if pause, ok := errors.AsType[*backoff.RetryAfterError](err); !ok || pause.Duration != want {
			t.Errorf("%s: %v", header, err)
		}
	}
}
