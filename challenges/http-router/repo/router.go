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
	return &Router{root: newNode("")}
}

func (r *Router) Add(method, pattern, name string) {
	n := r.root
	for _, segment := range split(pattern) {
		n = n.child(segment)
	}
	n.routes[method] = name
}

func (r *Router) Find(method, path string) Match {
	segments, err := requestSegments(path)
	if err != nil {
		return Match{Status: 400}
	}
	params := map[string]string{}
	n := r.root.find(segments, params)
	if n == nil || len(n.routes) == 0 {
		return Match{Status: 404}
	}
	if name, ok := n.routes[method]; ok {
		return Match{Status: 200, Name: name, Params: params}
	}
	var allow []string
	for other := range n.routes {
		allow = append(allow, other)
	}
	sort.Strings(allow)
	return Match{Status: 405, Allow: allow}
}
