{
  const calculator = document.currentScript.parentElement;
  const selector = calculator.querySelector(".which select");
  const forms = [...calculator.querySelectorAll("fieldset")];

  // Levels come from JSON, because the text of an option loses its line breaks and double spaces.
  const readField = (field) =>
    field.dataset.levels ? JSON.parse(field.dataset.levels)[field.selectedIndex] : field.valueAsNumber;

  const isUnlikeAnyTest = (inputs, { names, isLogged, centre, axes, tests, radius }) => {
    const offsets = names.map((name, index) => (isLogged[index] ? Math.log(inputs[name]) : inputs[name]) - centre[index]);
    const point = axes.map((axis) => axis.reduce((sum, weight, index) => sum + weight * offsets[index], 0));
    return !tests.some((test) => Math.hypot(...test.map((value, index) => value - point[index])) <= radius);
  };

  const evaluateCase = (inputs, isBounded) => {
    if (Object.values(inputs).some(Number.isNaN)) return [NaN, "Enter a number for each input.", false];
    const { value, outside } = equations[selector.selectedIndex](inputs);
    const violations = outside.join("; ").replaceAll("<=", "≤");
    if (violations) return [value, `Outside the range of validity, which needs ${violations}.`, false];
    if (!Number.isFinite(value)) return [NaN, "The equation has no value here.", false];
    const domain = domains[selector.selectedIndex];
    if (domain && isUnlikeAnyTest(inputs, domain)) {
      return [value, "Unlike any test: each limit is met, but no test had inputs near this combination.", false];
    }
    return isBounded ? [value, "Inside the range of validity.", true] : [value, "No range has been stated.", false];
  };

  const update = () => {
    forms.forEach((form, index) => (form.hidden = index !== selector.selectedIndex));
    const form = forms[selector.selectedIndex];
    const fields = [...form.querySelectorAll("[data-input]")];
    const inputs = Object.fromEntries(fields.map((field) => [field.dataset.input, readField(field)]));
    const verdict = form.querySelector(".verdict");
    const [value, message, isValid] = evaluateCase(inputs, verdict.dataset.bounded);
    const output = form.querySelector("output");
    output.textContent = Number.isFinite(value) ? Number(value.toPrecision(5)) : "–";
    output.title = value;
    verdict.textContent = message;
    verdict.classList.toggle("caution", !isValid);
  };

  calculator.addEventListener("input", update);
  calculator.addEventListener("change", update);
  update();
}
