package main

type orchard struct {
	trees   map[string]int
	pickers chan bool
}

//go:noinline
func count(place *orchard) int { return place.trees["pear"] + len(place.pickers) }

func main() { println(count(&orchard{trees: map[string]int{"pear": 12}})) }
