package decentralizepy

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/models"
)

const base = `[DATASET]
dataset_class = CIFAR10
model_class = LeNet
[OPTIMIZER_PARAMS]
optimizer_class = SGD
[SHARING]
sharing_class = Sharing
`

const celeba = "Celeba\ntrain_dir = /leaf/train\nimages_dir = /leaf/faces"

// edit replaces pairs of texts in base.
func edit(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(base) }

func load(t *testing.T, result *Result) *configs.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.toml")
	if err := os.WriteFile(path, []byte(result.TOML), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := configs.Load(path)
	if err != nil {
		t.Fatalf("%v\n%s", err, result.TOML)
	}
	return c
}

// expect checks that the loaded config has the settings, and the notes the texts that start with #.
func expect(t *testing.T, result *Result, err error, want ...string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	settings := "\n"
	for _, s := range load(t, result).Settings() {
		settings += s.Key + "=" + strings.ReplaceAll(s.Value, `"`, "") + "\n"
	}
	for _, w := range want {
		note, isNote := strings.CutPrefix(w, "#")
		if isNote && !strings.Contains(result.Notes, note) || !isNote && !strings.Contains(settings, "\n"+w+"\n") {
			t.Errorf("no %q in:\n%s", w, result.TOML)
		}
	}
}

func TestSettingsAndNotes(t *testing.T) {
	for text, want := range map[string][]string{
		base: {"seed=1234", "data.name=cifar10", "data.partition=contiguous", "model.name=lenet", "train.lr=0.001", "train.batch=1", "train.steps=1",
			"train.restart=true", "eval.train=true",
			"train.shuffle=false", "train.reset_optimizer=true", "eval.every=5", "sharing.strategy=full", "#nodes = 16", "#rounds = 100", "#seed = 1234"},
		edit("= Sharing", "= PartialModel"): {"sharing.strategy=topk", "sharing.alpha=1.0", "sharing.accumulate=none"},
		edit("= Sharing", "= LowerBoundTopK\nalpha = .2 ; a fifth\nmetro_hastings = False\naccumulation = True\nsave_shared = True"): {
			"sharing.alpha=0.2", "sharing.lower_bound=0.1", "sharing.averaging=participation", "sharing.accumulate=training", "log.shared=true"},
		edit("= Sharing", "= WaveletBound\nchange_based_selection = False"): {"sharing.strategy=wavelet", "sharing.select=magnitude", "#never applied"},
		edit("= Sharing", "= JWINS\nalpha_list = (0.5, 1)\naccumulation = 1\naccumulate_averaging_changes = true"): {
			"sharing.alphas=[0.5, 1.0]", "sharing.accumulate=all", "sharing.wavelet=haar", "sharing.full_above=1.0"},
		edit("= Sharing", "= Choco\nalpha = 0.3\nstep_size = 0.7"):           {"sharing.gamma=0.7", "sharing.alpha=0.3"},
		edit("= Sharing", "= PlainAverageSharing\n[NODE]\ngraph_degree = 4"): {"graph.kind=epidemic", "graph.degree=4", "#EL-Oracle"},
		edit("= SGD", "= Adam\nlr = 1e-2\nmomentum = 0.9\namsgrad = True"):   {"train.lr=0.01", "#momentum = 0.9", "#[OPTIMIZER_PARAMS] amsgrad = True"},
		edit("LeNet", "LeNet\npartition_niid = True\nshards = 3\nalpha = 2"): {"data.partition=kshard", "data.shards=3", "#[DATASET] alpha = 2"},
		edit("CIFAR10", "Femnist\ntrain_dir = /leaf/train\ntest_dir = /leaf/test", "LeNet", "LogisticRegression"): {
			"data.path=/leaf/train", "data.test_path=/leaf/test", "data.partition=natural", "model.name=linear",
			"#short last batch", "#all to the last"},
		edit("LeNet", "LeNet\npartition_niid = dirichlet\nvalidation_source = Train\nvalidation_size = .1"): {
			"data.partition=dirichlet", "data.alpha=100.0", "data.balance=true", "data.validation=0.1"},
		edit("LeNet", "LeNet\nvalidation_source = Test\nvalidation_size = 0.1"): {"#the test set is used whole"},
		edit("CIFAR10", celeba, "LeNet", "CNN"): {
			"data.path=/leaf/train", "data.images=/leaf/faces", "data.partition=natural", "data.resize=[84]",
			"data.mean=[0.0]", "data.std=[0.003921569]"},
		base + "[TRAIN_PARAMS]\nrounds = 2\nfull_epochs = True\nloss_class = MSELoss\n[MINE]\nx = 1": {"train.epochs=2", "#MSELoss", "#[MINE] x = 1"},
	} {
		result, err := convert(text, Options{Config: "c.ini"})
		expect(t, result, err, want...)
	}
}

func TestTheirCNNsKeepTheirSizes(t *testing.T) {
	for data, want := range map[string]struct {
		input               [3]int
		classes, parameters int
	}{
		"CIFAR10": {[3]int{3, 32, 32}, 10, 62_006}, "Femnist\ntrain_dir = d": {[3]int{1, 28, 28}, 62, 1_690_046},
		celeba: {[3]int{3, 84, 84}, 2, 30_242},
	} {
		result, err := convert(edit("CIFAR10", data, "LeNet", "CNN"), Options{Config: "c.ini"})
		expect(t, result, err, "model.name=custom")
		schema := datasets.Schema{Shape: want.input, Classes: make([]string, want.classes)}
		a, err := models.Native(learning.Request{Config: load(t, result), Schema: schema})
		if err != nil || a.Layout().Parameters() != want.parameters {
			t.Errorf("%s: %+v, %v", data, a, err)
		}
	}
}

func TestNothingIsSwappedSilently(t *testing.T) {
	for text, sets := range map[string][]string{
		edit("CIFAR10", "AmazonReview"):                       {"data.name=mnist", "model.name=cnn"},
		edit("CIFAR10", "CIFAR10\ndataset_package = my.data"): {"data.name=mnist", "model.name=cnn"},
		edit("LeNet", "ResNet8"):                              {"model.name=resnet8"},
		edit("SGD", "RMSprop"):                                {"train.optimizer=adam"},
		edit("= Sharing", "= FFT"):                            {"sharing.strategy=wavelet"},
	} {
		key, _, _ := strings.Cut(sets[0], "=")
		if _, err := convert(text, Options{Config: "c.ini"}); err == nil || !strings.Contains(err.Error(), "--set "+key) {
			t.Errorf("%s: error %v", key, err)
		}
		result, err := convert(text, Options{Config: "c.ini", Sets: sets})
		expect(t, result, err, append(sets, "#replaced by --set")...)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		edit("SGD", "SGD\nlr = 0,05"):          "c.ini: [OPTIMIZER_PARAMS] lr = 0,05: train.lr must be a number",
		edit("SGD", "SGD\nlr = 1\nLR = 2"):     "lr is given twice",
		edit("SGD", "SGD\nlearning rate"):      "c.ini: line 6: cannot read `learning rate`",
		base + "[TRAIN_PARAMS]\nshuffle = oui": "expected True or False",
		"nodes = 4":                            "no [DATASET] section",
	} {
		if _, err := convert(text, Options{Config: "c.ini"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestArgsAndAddresses(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"c.ini":   "\ufeff" + strings.ReplaceAll(base, "\n", "\r\n"),
		"ip.json": `{"0": "127.0.0.1", "1": "127.0.0.1", "2": "127.0.0.3"}`,
		"g.edges": "3\n0 1\n1 2\n",
		"args.json": `{"machines": 2, "procs_per_machine": [2, 1], "iterations": 70, "test_after": 10, "reset_optimizer": 0,
			"graph_file": "/elsewhere/g.edges", "graph_type": "edges", "log_level": "INFO"}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	o := Options{Config: filepath.Join(dir, "c.ini"), Args: filepath.Join(dir, "args.json")}
	result, err := Import(o)
	expect(
		t,
		result,
		err,
		"nodes=3",
		"rounds=70",
		"eval.every=10",
		"train.reset_optimizer=false",
		"graph.file="+filepath.Join(dir, "g.edges"),
		"cluster.machines=[127.0.0.1:9000, 127.0.0.1:9004]",
		"cluster.nodes_per_machine=[2, 1]",
		"#args.json log_level = INFO",
		"#keygen",
	)
	o.Sets = []string{"nodes=5"}
	if _, err := Import(o); err == nil || !strings.Contains(err.Error(), "g.edges has 3") {
		t.Errorf("error %v", err)
	}
}

func TestWhatTheirScriptsDecide(t *testing.T) {
	const epidemic = "= PlainAverageSharing\n[NODE]\ngraph_degree = 2"
	for _, c := range []struct {
		sharing, args, beside string
		sets, want            []string
	}{
		{sharing: epidemic, want: []string{"mode=gossip", "graph.sample=2", "#EL-Local", "#--set mode=fedavg"}},
		{sharing: epidemic, sets: []string{"graph.kind=dynamic"}, want: []string{"graph.kind=dynamic", "graph.degree=2"}},
		{sharing: epidemic, sets: []string{"graph.kind=torus"}, want: []string{"graph.kind=torus", "graph.sample=2"}},
		{args: `, "working_rate": 0.3`, want: []string{"mode=fedavg", "federated.sample_rate=0.5", "federated.weighting=uniform"}},
		{beside: "-1_results.json", want: []string{"mode=fedavg", "federated.sample_rate=1.0", "#graph_file"}},
		{sets: []string{"mode=fedavg", "graph.rewire=0.5"}, want: []string{"federated.weighting=uniform", "#--set graph.rewire"}},
		{sharing: "= PartialModel", sets: []string{"mode=fedavg"}, want: []string{"#federated.keep"}},
		{args: `, "iterations": 250`, want: []string{"#half as often"}},
	} {
		dir := t.TempDir()
		for name, content := range map[string]string{
			"g.edges": "4\n0 1\n1 2\n2 3\n3 0\n", cmp.Or(c.beside, "0_results.json"): "{}",
			"args.json": `{"procs_per_machine": 4, "graph_file": "g.edges", "working_rate": 1.0` + c.args + "}",
		} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		o := Options{Config: "c.ini", Args: filepath.Join(dir, "args.json"), Sets: c.sets}
		result, err := convert(edit("= Sharing", cmp.Or(c.sharing, "= Sharing")), o)
		expect(t, result, err, c.want...)
	}
}

func TestTextAndRatingsGetAStarter(t *testing.T) {
	const folders = "\ntrain_dir = /d/users/train\ntest_dir = /d/test"
	const training = "[TRAIN_PARAMS]\nrounds = 3\nbatch_size = 16\nloss_class = MSELoss"
	common := map[string]any{
		"optimizer": "sgd", "lr": 0.5, "steps": int64(3), "batch": int64(8), "shuffle": false, "shard_loss": true,
	}
	for _, c := range []struct {
		data, model, partition string
		paths                  map[string]any
	}{
		{"Shakespeare", "LSTM", "natural", map[string]any{"path": "/d/users/train", "test_path": "/d/test"}},
		{"Reddit", "RNN", "natural", map[string]any{
			"path": "/d/users/train", "test_path": "/d/test", "vocabulary": "/d/vocab/reddit_vocab.pck"}},
		{"MovieLens", "MatrixFactorization", "contiguous", map[string]any{
			"path": "/d/users/train/ml-latest-small/ratings.csv"}},
	} {
		o := Options{Config: "c.ini", Sets: []string{"train.lr=0.5", "python.options.batch=8"}}
		result, err := convert(edit("CIFAR10", c.data+folders, "LeNet", c.model)+training, o)
		expect(t, result, err, "python.learner=starling.starters:"+strings.ToLower(c.data),
			"data.partition="+c.partition, "#task.py", "#batch_size = 16")
		maps.Copy(c.paths, common)
		if got := load(t, result).Python.Options; !maps.Equal(got, c.paths) {
			t.Errorf("%s has the options %v, want %v", c.data, got, c.paths)
		}
		if strings.Contains(result.Notes, "MSELoss:") == (c.data == "MovieLens") || strings.Contains(result.Notes, "--set train") {
			t.Errorf("%s has the notes:\n%s", c.data, result.Notes)
		}
		_, err = convert(edit("CIFAR10", c.data+folders), o)
		if err == nil || !strings.Contains(err.Error(), "--set python.learner") {
			t.Errorf("%s with another model: error %v", c.data, err)
		}
	}
}

func FuzzConvert(f *testing.F) {
	f.Add(base)
	f.Add(edit("CIFAR10", "Reddit\ntrain_dir = a\ntest_dir = 'b, \"c'", "LeNet", "RNN"))
	f.Add(
		edit(
			"CIFAR10",
			"Femnist\ntrain_dir = 'a b' ; c",
			"LeNet",
			"CNN",
			"= Sharing",
			"= JWINS\nalpha_list = [0.1]\nlevel: 2\nx = \"\"\"a\nb\"\"\"",
		),
	)
	f.Fuzz(func(t *testing.T, text string) {
		// Import's reader lets only UTF-8 through.
		if result, err := convert(strings.ToValidUTF8(text, "?"), Options{Config: "c.ini"}); err == nil {
			load(t, result)
		}
	})
}
