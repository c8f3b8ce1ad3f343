export class CsvParser {
  #row = [];
  #field = "";
  #state = "start";
  #decoder = new TextDecoder();

  write(bytes) {
    const rows = [];
    for (const char of this.#decoder.decode(bytes, { stream: true })) {
      if (this.#state === "quoted") {
        if (char === '"') this.#state = "closed";
        else this.#field += char;
      } else if (char === '"' && this.#state !== "bare") {
        if (this.#state === "closed") this.#field += char;
        this.#state = "quoted";
      } else if (char === ",") {
        this.#endField();
      } else if (char === "\n" || char === "\r") {
        rows.push(...this.#endRow());
      } else {
        this.#field += char;
        this.#state = "bare";
      }
    }
    return rows;
  }

  end() {
    if (this.#state === "quoted") throw new SyntaxError("the input ends inside a quoted field");
    return this.#endRow();
  }

  #endField() {
    this.#row.push(this.#field);
    this.#field = "";
    this.#state = "start";
  }

  #endRow() {
    if (this.#row.length === 0 && this.#state === "start") return [];
    this.#endField();
    return [this.#row.splice(0)];
  }
}
