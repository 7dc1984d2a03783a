// Collector is the OpenTelemetry Collector's own OTLP receiver, printing each
// log record that it accepts as a line of JSON. It is a module of its own, so
// that the Collector's libraries stay out of the product.
//
//	collector 127.0.0.1:4318
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

type received struct {
	Event      string
	Severity   string
	Time       time.Time
	Body       string
	Attributes map[string]any
	Resource   map[string]any
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": os.Args[1]}).Unmarshal(config))
	printer, err := consumer.NewLogs(show)
	check(err)
	receiver, err := factory.CreateLogs(ctx, receivertest.NewNopSettings(factory.Type()), config, printer)
	check(err)
	check(receiver.Start(ctx, componenttest.NewNopHost()))
	<-ctx.Done()
	check(receiver.Shutdown(context.Background()))
}

func show(_ context.Context, logs plog.Logs) error {
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, r := range scope.LogRecords().All() {
				check(json.NewEncoder(os.Stdout).Encode(received{
					r.EventName(), r.SeverityNumber().String(), r.Timestamp().AsTime(), r.Body().Str(),
					r.Attributes().AsRaw(), resource.Resource().Attributes().AsRaw(),
				}))
			}
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
