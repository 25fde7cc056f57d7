package derive

import (
	"maps"
	"net/http"
	"reflect"

	"lintel/cache/tenant"
	"lintel/node/api"
)

const (
	jsonType    = "application/json"
	problemType = "application/problem+json"
	binaryType  = "application/octet-stream"
)

// payload is a request's body, or a response.
type payload struct {
	Description string           `json:"description"`
	Required    bool             `json:"required,omitempty"`
	Content     map[string]media `json:"content"`
	// Codes are those that a problem may have.
	Codes []string `json:"x-problem-codes,omitempty"`
}

type media struct {
	Schema *schema `json:"schema,omitempty"`
}

// payloads are by status. A request's is under 200.
type payloads map[int]payload

// body describes what a route takes or gives.
type body func(*shapes, Route) payloads

func one(description, mediaType string, s *schema) payloads {
	return payloads{http.StatusOK: {Description: description, Required: true, Content: map[string]media{mediaType: {s}}}}
}

func as[T any](s *shapes, _ Route) payloads {
	t := reflect.TypeFor[T]()
	return one(s.summary(t), jsonType, s.of(t))
}

// only is for a request, in which an unknown field is refused.
func only[T any](s *shapes, r Route) payloads {
	request := s.resolve(s.of(reflect.TypeFor[T]()))
	request.Others = &others{}
	for name, property := range request.Properties {
		if property.AnyOf != nil { // a pointer there tells false from absent, and is never null
			request.Properties[name] = &schema{Description: property.Description, Type: property.AnyOf[0].Type}
		}
	}
	return as[T](s, r)
}

func someOf[T any](s *shapes, _ Route) payloads {
	return one("The fields to change.", jsonType, s.patchOf(s.of(reflect.TypeFor[T]())))
}

func raw(mediaType string) body {
	return func(*shapes, Route) payloads { return one("The content.", mediaType, nil) }
}

func lines(*shapes, Route) payloads {
	return one("As NDJSON, each line is a `Tenant` with its `name`.", "application/x-ndjson", nil)
}

func events(s *shapes, _ Route) payloads {
	s.of(reflect.TypeFor[api.Event]())
	return one("Server-sent events, the data of each an `Event`. Last-Event-ID resumes the stream.", "text/event-stream", nil)
}

// change is the answer of a route that starts a rollout.
func change(s *shapes, _ Route) payloads {
	rollout, plan := reflect.TypeFor[api.Rollout](), reflect.TypeFor[api.Plan]()
	return payloads{
		http.StatusOK:       one("The rollout, if it was waited for or nothing changed. With `dry_run`, the plan.", jsonType, anyOf(s.of(rollout), s.of(plan)))[http.StatusOK],
		http.StatusAccepted: one("The rollout, which has begun. Location says where to follow it.", jsonType, s.of(rollout))[http.StatusOK],
	}
}

// stored is the document of whatever a route is about.
func stored(s *shapes, r Route) payloads {
	var document *schema
	switch r.area() {
	case tenant.Blocks:
		document = s.written(reflect.TypeFor[tenant.Block](), spot{})
	case tenant.Certificates:
		document = &schema{Type: "object", Required: []string{"certificate", "key"}, Properties: map[string]*schema{}}
		for _, name := range document.Required {
			document.Properties[name] = s.writtenObject(reflect.TypeFor[tenant.TLS](), spot{}).Properties[name]
		}
	case tenant.Profiles:
		document = s.document(tenant.Profiles)
	default:
		document = s.document("")
	}
	return one("The document. Its ETag is its revision.", jsonType, document)
}

func sent(s *shapes, r Route) payloads {
	p := stored(s, r)[http.StatusOK]
	p.Description, p.Content["application/yaml"] = "The document, as JSON or YAML, whatever the Content-Type says.", p.Content[jsonType]
	if r.area() == tenant.Certificates {
		p.Content["application/x-pem-file"] = media{}
	}
	return payloads{http.StatusOK: p}
}

func with(b body, statuses ...int) body {
	return func(s *shapes, r Route) payloads {
		all := payloads{}
		for _, status := range statuses {
			all[status] = b(s, r)[http.StatusOK]
		}
		return all
	}
}

func optional(b body) body {
	return func(s *shapes, r Route) payloads {
		p := b(s, r)[http.StatusOK]
		p.Required = false
		return payloads{http.StatusOK: p}
	}
}

// either is for an answer whose form follows Accept.
func either(usual, other body) body {
	return func(s *shapes, r Route) payloads {
		p, q := usual(s, r)[http.StatusOK], other(s, r)[http.StatusOK]
		maps.Copy(p.Content, q.Content)
		p.Description += " " + q.Description
		return payloads{http.StatusOK: p}
	}
}
