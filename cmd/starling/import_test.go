package main

import "testing"

func TestAnImportedConfigRuns(t *testing.T) {
	dir := t.TempDir()
	writeFile(
		t,
		dir,
		"c.ini",
		"[DATASET]\ndataset_class = Celeba\nmodel_class = CNN\n[OPTIMIZER_PARAMS]\noptimizer_class = SGD\n"+
			"[SHARING]\nsharing_class = SubSampling\nalpha = 0.5\nlayerwise = True\n",
	)
	writeFile(t, dir, "args.json", `{"machines": 1, "procs_per_machine": 4, "iterations": 3}`)
	args := []string{"import", "c.ini", "--args", "args.json"}
	starling(t, dir, args...).expect(2, "Celeba", "--set data.name")
	config := starling(
		t,
		dir,
		append(args, set("data.name=fashion-mini", "model.name=linear", "network.transport=memory")...)...).expect(0, "layerwise")
	writeFile(t, dir, "run.toml", config)
	starling(t, dir, "run", "run.toml", "--out", "run").expect(0)
	if s := readSummary(t, dir, "run"); s.Rounds != 3 || len(s.Nodes) != 4 {
		t.Errorf("%d rounds on %d nodes", s.Rounds, len(s.Nodes))
	}
}
