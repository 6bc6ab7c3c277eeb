package lake

import (
	"cmp"
	"errors"
	"time"
)

// Retention says how much of their past lakegate's own tables keep. A zero field means its default.
type Retention struct {
	// Snapshots is how many of the latest snapshots stay readable.
	Snapshots int `yaml:"snapshots"`
	// Grace is how long a file stays after the last snapshot that used it is gone.
	// It must be longer than any query, export or signed URL.
	Grace time.Duration `yaml:"grace"`
	// Bronze is how long events stay before they are trimmed. The default is for ever.
	Bronze time.Duration `yaml:"bronze"`
}

// OrDefaults fills in the zero fields.
func (r Retention) OrDefaults() Retention {
	return Retention{Snapshots: cmp.Or(r.Snapshots, 100), Grace: cmp.Or(r.Grace, 6*time.Hour), Bronze: r.Bronze}
}

// Validate reports every problem.
func (r Retention) Validate() error {
	r = r.OrDefaults()
	var problems []error
	if r.Snapshots < 1 || r.Snapshots > 10_000 {
		problems = append(problems, errors.New("retention.snapshots must be between 1 and 10000"))
	}
	if r.Grace < 10*time.Minute {
		problems = append(problems, errors.New("retention.grace must be at least 10m, and longer than any query or export"))
	}
	if r.Bronze < 0 {
		problems = append(problems, errors.New("retention.bronze can't be negative: leave it out to keep events for ever"))
	}
	return errors.Join(problems...)
}
