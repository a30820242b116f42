package inference

const (
	// modelVersion is the only version that the served model has.
	modelVersion = "1"
	// inputName is what the metadata calls the tensor of whole samples. A request may call it anything.
	inputName = "input"
)

func (m Model) isTable() bool { return len(m.Schema.Columns) > 0 }

// takesPixels reports whether the model was trained on whole numbers that were scaled, as an image's are.
func (m Model) takesPixels() bool { return !m.isTable() && len(m.Schema.Mean) > 0 }

// inputType returns the datatype in which a client can send its data as it has it.
func (m Model) inputType() string {
	if m.takesPixels() {
		return "UINT8"
	}
	return "FP32"
}

// inputShape returns the shape of so many samples.
func (m Model) inputShape(rows int) []int {
	shape := append([]int{rows}, m.Schema.Shape[:]...)
	if shape[2]*shape[3] == 1 {
		return shape[:2]
	}
	return shape
}

func (m Model) metadata() object {
	const anyRows = -1
	var outputs []object
	for _, o := range m.outputs() {
		outputs = append(outputs, object{"name": o.name, "datatype": o.datatype, "shape": o.shape(anyRows)})
	}
	return object{
		"name": m.Name, "versions": []string{modelVersion}, "platform": "starling", "parameters": m.parameters(),
		"inputs":  []object{{"name": inputName, "datatype": m.inputType(), "shape": m.inputShape(anyRows)}},
		"outputs": outputs,
	}
}

// parameters returns what the protocol's metadata has no field for: how inputs are prepared, and what outputs mean.
func (m Model) parameters() object {
	s := m.Schema
	p := object{"classes": s.Classes}
	if s.Target != nil {
		p = object{"target": s.Target}
	}
	switch {
	case m.isTable():
		p["scaling"] = object{"divisor": 1, "mean": s.Mean, "std": s.Std}
		p["columns"] = m.columnTensors()
	case m.takesPixels():
		p["scaling"] = object{"divisor": whiteByte, "mean": s.Mean, "std": s.Std}
	}
	if s.Resize {
		p["resize"] = true
	}
	return p
}

// columnTensors describes the inputs that a table's model takes in place of its one tensor of features.
func (m Model) columnTensors() []object {
	var tensors []object
	for _, c := range m.Schema.Columns {
		t := object{"name": c.Name, "datatype": "FP64", "shape": []int{-1}}
		if len(c.Categories) > 0 {
			t["datatype"] = "BYTES"
			t["categories"] = c.Categories
		}
		tensors = append(tensors, t)
	}
	return tensors
}
