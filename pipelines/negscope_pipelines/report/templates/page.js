// A group's search box matches a row's text. Each of its menus matches the data attribute of the same name.
for (const group of document.querySelectorAll("[data-filtered]")) {
  const search = group.querySelector("input");
  const menus = [...group.querySelectorAll("select")];
  const rows = [...group.querySelectorAll("[data-row]")].map((row) => [row, row.textContent.toLowerCase()]);
  const applyFilters = () => {
    const query = search.value.trim().toLowerCase();
    for (const [row, text] of rows) {
      row.hidden = !text.includes(query) || menus.some((menu) => menu.value && menu.value !== row.dataset[menu.name]);
    }
    group.querySelector("output").value = `${rows.filter(([row]) => !row.hidden).length} of ${rows.length}`;
  };
  group.addEventListener("input", applyFilters);
  applyFilters();
}

// A count in the table of concepts leads to its examples.
for (const link of document.querySelectorAll("a[data-concept]")) {
  link.addEventListener("click", () => {
    const group = document.querySelector("#examples [data-filtered]");
    group.querySelector("input").value = "";
    for (const menu of group.querySelectorAll("select")) menu.value = link.dataset[menu.name];
    group.dispatchEvent(new Event("input"));
  });
}
