export class CsvParser {
  #row = [];
  #field = "";
  #quoted = false;

  write(bytes) {
    const text = new TextDecoder().decode(bytes);
    const rows = [];
    for (let i = 0; i < text.length; i++) {
      const char = text[i];
      if (this.#quoted) {
        if (char !== '"') this.#field += char;
        else if (text[i + 1] === '"') this.#field += text[++i];
        else this.#quoted = false;
      } else if (char === '"' && this.#field === "") {
        this.#quoted = true;
      } else if (char === ",") {
        this.#endField();
      } else if (char === "\n" || char === "\r") {
        rows.push(...this.#endRow());
      } else {
        this.#field += char;
      }
    }
    return rows;
  }

  end() {
    if (this.#quoted) throw new SyntaxError("the input ends inside a quoted field");
    return this.#endRow();
  }

  #endField() {
    this.#row.push(this.#field);
    this.#field = "";
  }

  #endRow() {
    if (this.#row.length === 0 && this.#field === "") return [];
    this.#endField();
    return [this.#row.splice(0)];
  }
}
