package router

import "testing"

func TestTextBeatsAParameter(t *testing.T) {
	r := New()
	r.Add("GET", "/users/:id", "user")
	r.Add("GET", "/users/new", "form")
	if got := r.Find("GET", "/users/new/"); got.Name != "form" {
		t.Fatalf("got %+v", got)
	}
}

func TestAParameterMayLookLikeAnotherRoute(t *testing.T) {
	r := New()
	r.Add("GET", "/users/new", "form")
	r.Add("GET", "/users/:id/posts", "posts")
	if got := r.Find("GET", "/users/new/posts"); got.Name != "posts" || got.Params["id"] != "new" {
		t.Fatalf("got %+v", got)
	}
}
