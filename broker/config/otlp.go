package config

// OTLP says where records are sent as logs.
type OTLP struct {
	Endpoint string `json:"endpoint"`
}

func (o *OTLP) check() error { return nil }
