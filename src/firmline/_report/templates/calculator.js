// The model's terms again, as in firmline/_terms. Each gives every column's part of every score.
(function () {
  const form = document.getElementById("calculator");
  if (!form) return;
  const model = JSON.parse(form.dataset.model);
  const fields = [...form.querySelectorAll("input, select")];
  const width = model.intercept.length;
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const dot = (a, b) => sum(a.map((value, i) => value * b[i]));
  const clip = (value, low, high) => Math.min(Math.max(value, low), high);
  const zeros = (n) => Array.from({ length: n }, () => Array(width).fill(0));

  function softened(x, median, spread, limit, hardLimit) {
    const z = Number.isNaN(x) ? 0 : clip((x - median) / spread, -hardLimit, hardLimit);
    return z / Math.sqrt(1 + (z / limit) ** 2);
  }

  function curveAt({ soft, powers, knots, pieces, gap }, x) {
    if (Number.isNaN(x)) return gap;
    const place = knots.slice(1, -1).filter((knot) => knot < x).length;
    const u = clip((x - knots[place]) / (knots[place + 1] - knots[place]), 0, 1);
    const s = soft ? softened(x, soft.median, soft.spread, soft.limit, soft.hard_limit) : 0;
    const [c0, c1, c2] = pieces[place];
    return gap.map((_, k) => c0[k] + u * (c1[k] + u * c2[k]) + s * (powers[0][k] + s * powers[1][k]));
  }

  const inputParts = {
    trees({ trees }, x) {
      const parts = zeros(x.length);
      for (const tree of trees) {
        const sizes = [...tree.sizes], sums = tree.values.map((value, i) => value * sizes[i]), changes = [];
        for (let split = tree.divided.length - 1; split >= 0; split--) {
          const lower = tree.divided[split], sides = [lower, split + 1].map((i) => sums[i] / sizes[i]);
          sums[lower] += sums[split + 1];
          sizes[lower] += sizes[split + 1];
          changes[split] = sides.map((mean) => mean - sums[lower] / sizes[lower]);
        }
        let leaf = 0;
        tree.divided.forEach((divided, split) => {
          if (divided !== leaf) return;
          const isAbove = x[tree.inputs[split]] > tree.thresholds[split];
          parts[tree.inputs[split]][tree.score] += changes[split][Number(isAbove)];
          if (isAbove) leaf = split + 1;
        });
      }
      return parts;
    },
    network({ weights, biases }, x) {
      const entering = (values) => biases.map((own, layer) => {
        const sums = own.map((bias, unit) => bias + dot(values, weights[layer].map((row) => row[unit])));
        values = sums.map((value) => Math.max(value, 0));
        return sums;
      });
      const [sums, average] = [x, x.map(() => 0)].map(entering);
      let slopes = weights[biases.length];
      for (let layer = biases.length - 1; layer >= 0; layer--) {
        const chords = sums[layer].map((value, unit) => {
          const usual = average[layer][unit];
          return value === usual ? Number(value > 0) : (Math.max(value, 0) - Math.max(usual, 0)) / (value - usual);
        });
        const byScore = model.intercept.map((_, k) => slopes.map((row, unit) => row[k] * chords[unit]));
        slopes = weights[layer].map((row) => byScore.map((own) => dot(row, own)));
      }
      return slopes.map((row, i) => row.map((slope) => slope * x[i]));
    },
    landmarks({ places, reach, coef }, x) {
      const parts = zeros(x.length);
      places.forEach((place, j) => {
        const distance = sum(place.map((at, i) => (x[i] - at) ** 2));
        const chord = -reach / ((reach + distance) * (reach + dot(place, place)));
        x.forEach((value, i) => coef[j].forEach((c, k) => { parts[i][k] += chord * c * value * (value - 2 * place[i]); }));
      });
      return parts;
    },
  };

  function columnParts(values) {
    const parts = model.columns.map((column, i) => [...(column.curve ? curveAt(column.curve, values[i]) : column.scores[values[i]])]);
    for (const { term: { inputs, functions, outputs }, owners, flags } of model.joint) {
      const nNumbers = inputs.numbers.length, nOwn = nNumbers + inputs.gaps.length;
      const x = owners.map((owner, i) => {
        const value = values[owner];
        const raw = i < nNumbers ? softened(value, inputs.medians[i], inputs.spreads[i], inputs.soft_limit, inputs.hard_limit)
          : i < nOwn ? Number(Number.isNaN(value)) : flags[i - nOwn][value];
        return (raw - inputs.centres[i]) * inputs.factors[i];
      });
      for (const own of functions) {
        inputParts[own.type](own, x).forEach((part, i) => {
          for (let k = 0; k < width; k++) parts[owners[i]][k] += dot(part, outputs.map((row) => row[k]));
        });
      }
    }
    return parts;
  }

  function show(id, lines) {
    document.getElementById(id).replaceChildren(...lines.map(([text, probability]) => {
      const item = document.createElement("li");
      item.textContent = text;
      if (probability !== undefined) item.dataset.probability = probability;
      return item;
    }));
  }

  function valueOf(field) {
    if (field.type === "date") return field.valueAsNumber / 864e5;
    return field.type === "number" && model.gaps.includes(field.valueAsNumber) ? NaN : parseFloat(field.value);
  }

  function update() {
    const verdict = document.getElementById("case-class"), unread = fields.findIndex((field) => field.validity.badInput);
    if (unread >= 0) {
      verdict.textContent = `${model.columns[unread].name} cannot be read yet.`;
      return ["case-chances", "case-reasons"].forEach((id) => show(id, []));
    }
    const parts = columnParts(fields.map(valueOf));
    const scores = model.intercept.map((base, k) => base + sum(parts.map((part) => part[k])));
    const every = width > 1 ? scores : [0, scores[0]], top = Math.max(...every);
    const sizes = every.map((score) => Math.exp(score - top)), chances = sizes.map((size) => size / sum(sizes));
    let predicted = every.indexOf(top);
    if (model.threshold !== null) predicted = chances[model.positive] >= model.threshold ? model.positive : 1 - model.positive;
    const towards = width > 1 ? predicted : model.positive;
    const direction = scores.map((_, k) => (width > 1 ? Number(k === towards) - 1 / width : 2 * towards - 1));
    const pushes = parts.map((part, i) => [dot(part.map((value, k) => value - model.means[i][k]), direction), i]);
    verdict.textContent = `Predicted: ${model.names[predicted]}`
      + (model.threshold === null ? "" : `, at a threshold of ${(100 * model.threshold).toFixed(1)}%`);
    show("case-chances", chances.map((chance, k) => [`${model.names[k]}: ${(100 * chance).toFixed(1)}%`, chance]));
    show("case-reasons", pushes.sort((a, b) => Math.abs(b[0]) - Math.abs(a[0])).slice(0, 5).map(([push, i]) => {
      const value = fields[i].selectedOptions ? fields[i].selectedOptions[0].text : fields[i].value || "missing";
      return [`${model.columns[i].name} is ${value}, which makes ${model.names[towards]} ${push > 0 ? "more" : "less"} likely (${push.toFixed(2)})`];
    }));
  }

  form.hidden = false;
  form.addEventListener("input", update);
  update();
})();
