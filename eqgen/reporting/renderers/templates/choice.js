{
  const choice = document.currentScript.parentElement;
  choice.querySelector("tbody").addEventListener("click", (event) => {
    const button = event.target.closest("tr").querySelector("input");
    button.checked = true;
    choice.querySelectorAll(".option").forEach((option, index) => (option.hidden = index !== Number(button.value)));
  });
}
