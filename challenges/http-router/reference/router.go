// Package router finds the route for a request.
package router

import "sort"

// Match is the answer to Find. Name and Params go with status 200, Allow with 405.
type Match struct {
	Status int
	Name   string
	Params map[string]string
	Allow  []string
}

type Router struct {
	root *node
}

func New() *Router {
	return &Router{root: newNode()}
}

func (r *Router) Add(method, pattern, name string) {
	n := r.root
	for _, segment := range split(pattern) {
		n = n.child(segment)
	}
	n.routes[method] = route{name, split(pattern)}
}

func (r *Router) Find(method, path string) Match {
	segments, err := requestSegments(path)
	if err != nil {
		return Match{Status: 400}
	}
	var allow []string
	seen := map[string]bool{}
	for _, n := range r.root.find(segments) {
		if found, ok := n.routes[method]; ok {
			return Match{Status: 200, Name: found.name, Params: found.params(segments)}
		}
		for other := range n.routes {
			if !seen[other] {
				seen[other] = true
				allow = append(allow, other)
			}
		}
	}
	if len(allow) == 0 {
		return Match{Status: 404}
	}
	sort.Strings(allow)
	return Match{Status: 405, Allow: allow}
}
