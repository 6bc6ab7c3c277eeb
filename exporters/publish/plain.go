package publish

import "lakegate/exporters/datafile"

// Plain and Live are datafile's.
type (
	Plain = datafile.Plain
	Live  = datafile.Live
)

// NewPlain is datafile.NewPlain.
var NewPlain = datafile.NewPlain
