package router

import (
	"fmt"
	"strings"
	"testing"
)

func hiddenExpect(t *testing.T, routes []string, answers map[string]string) {
	t.Helper()
	forwards, backwards := New(), New()
	for i, route := range routes {
		method, pattern, _ := strings.Cut(route, " ")
		forwards.Add(method, pattern, pattern)
		method, pattern, _ = strings.Cut(routes[len(routes)-1-i], " ")
		backwards.Add(method, pattern, pattern)
	}
	for request, want := range answers {
		for _, r := range []*Router{forwards, backwards} {
			method, path, _ := strings.Cut(request, " ")
			match := r.Find(method, path)
			got := fmt.Sprint(match.Status)
			if match.Status == 200 {
				got = fmt.Sprint(match.Name, " ", match.Params)
			} else if match.Status == 405 {
				got = fmt.Sprint(405, " ", match.Allow)
			}
			if got != want {
				t.Errorf("%s: got %s, want %s", request, got, want)
			}
		}
	}
}

func TestHiddenEachRouteKeepsItsOwnNames(t *testing.T) {
	hiddenExpect(t, []string{"GET /u/:id", "PUT /u/:key", "GET /u/:name/posts"}, map[string]string{
		"GET /u/7":       "/u/:id map[id:7]",
		"PUT /u/7":       "/u/:key map[key:7]",
		"GET /u/7/posts": "/u/:name/posts map[name:7]",
	})
}

func TestHiddenADeadEndLeavesNoTrace(t *testing.T) {
	hiddenExpect(t, []string{"GET /f/:id/meta", "GET /f/*path", "GET /f/a/b/c"}, map[string]string{
		"GET /f/x/y":    "/f/*path map[path:x/y]",
		"GET /f/x":      "/f/*path map[path:x]",
		"GET /f/a/b":    "/f/*path map[path:a/b]",
		"GET /f/a/meta": "/f/:id/meta map[id:a]",
		"GET /f":        "404",
	})
}

func TestHiddenMethodsOfEveryMatchingRoute(t *testing.T) {
	hiddenExpect(t, []string{"GET /u/new", "GET /u/:id", "DELETE /u/:id", "PUT /*all"}, map[string]string{
		"DELETE /u/new": "/u/:id map[id:new]",
		"PUT /u/new":    "/*all map[all:u/new]",
		"POST /u/new":   "405 [DELETE GET PUT]",
		"GET /u":        "405 [PUT]",
	})
}

func TestHiddenSegmentsAreDecodedAfterSplitting(t *testing.T) {
	hiddenExpect(t, []string{"GET /", "GET /tag/:tag"}, map[string]string{
		"GET /tag/a%2Fb":   "/tag/:tag map[tag:a/b]",
		"GET //t%61g/c++/": "/tag/:tag map[tag:c++]",
		"GET /tag/%2541":   "/tag/:tag map[tag:%41]",
		"GET /tag/%zz":     "400",
		"GET /":            "/ map[]",
	})
}
