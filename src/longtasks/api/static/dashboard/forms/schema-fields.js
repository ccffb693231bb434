// The fields for a task type's arguments or a signal's value, made from a JSON Schema.

import { parseJson } from "../../shared/api.js";
import { h } from "../../shared/dom.js";
import { json } from "../format.js";
import { field, input, select } from "./forms.js";

const INPUT_TYPES = { date: "date", email: "email", password: "password" };
const EXAMPLES = { "date-time": "2027-01-31T09:00:00Z", time: "09:00", duration: "PT15M" };

/** Follows a `$ref`, and turns "X or null" into X with `nullable`. */
function simplify({ $ref, anyOf, ...own }, root) {
  if ($ref) return { ...simplify(root.$defs[$ref.split("/").pop()], root), ...own };
  if (!anyOf) return "const" in own ? { enum: [own.const], ...own } : own;
  const others = anyOf.filter((option) => option.type !== "null");
  const only = others.length === 1 ? simplify(others[0], root) : {};
  return { ...only, ...own, nullable: others.length < anyOf.length };
}

const takesFiles = (schema) => (schema.items ?? schema).format === "binary";
const words = (value) => (typeof value === "string" ? value : json(value));

export const needsFiles = ({ args_schema: { required = [], properties } }) =>
  required.some((name) => takesFiles(properties[name]));

/** A control, and a function that reads it: undefined for a blank. */
function control(schema, value, required) {
  const made = (element, read) => [
    element,
    () => (element.value ? read(element.value) : undefined),
  ];
  const placeholder = schema.default === undefined ? null : words(schema.default);
  if (takesFiles(schema)) {
    const picker = h("input", { type: "file", required, multiple: schema.type === "array" });
    return made(picker, () => (picker.multiple ? [...picker.files] : picker.files[0]));
  }
  if (schema.type === "boolean" && !schema.nullable) {
    const box = h("input", { type: "checkbox", checked: value ?? schema.default });
    return [box, () => box.checked];
  }
  if (schema.enum || schema.type === "boolean") {
    const choices = (schema.enum ?? [true, false]).map((choice) => [json(choice), words(choice)]);
    const blank = ["", placeholder ? `Default (${placeholder})` : ""];
    return made(select([blank, ...choices], json(value), { required }), parseJson);
  }
  const common = { required, placeholder, value: value == null ? null : words(value) };
  if (schema.type === "integer" || schema.type === "number") {
    const step = schema.type === "integer" ? 1 : "any";
    const [min, max] = [schema.minimum, schema.maximum].map(json);
    const box = input({ ...common, type: "number", step, min, max });
    return made(box, (text) => (/^-?[1-9]\d*$/.test(text) ? parseJson(text) : Number(text)));
  }
  // A single-line input would drop the line breaks of a stored value.
  if (schema.type === "string" && common.value?.includes("\n")) {
    return made(h("textarea", { required, rows: 4 }, common.value), String);
  }
  if (schema.type === "string") {
    const example = placeholder ?? EXAMPLES[schema.format];
    return made(
      input({ ...common, type: INPUT_TYPES[schema.format], placeholder: example }),
      String,
    );
  }
  const example = placeholder ?? { array: "[]", object: "{}" }[schema.type];
  const area = h("textarea", { required, rows: 3, spellcheck: "false", placeholder: example }, [
    json(value),
  ]);
  // With no one type, as for a Decimal or `Any`, what is not JSON is taken as text.
  const lenient = (text) =>
    schema.type || /^\s*[[{"]/.test(text) || isJson(text) ? parseJson(text) : text;
  return made(area, lenient);
}

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function hint(schema, element, required) {
  const keys = schema.properties && ` with ${Object.keys(schema.properties).join(", ")}`;
  const asJson = element.type === "textarea" && schema.type !== "string";
  const shape = asJson && `JSON${schema.type ? ` ${schema.type}` : ""}${keys ?? ""}.`;
  const optional = !required && element.type !== "checkbox" && "Optional.";
  return [optional, schema.description, shape].filter(Boolean).join(" ");
}

/** The fields, and `read()`, which gives the arguments. Files are left out unless `files`. */
export function schemaFields(root, { values = {}, files = false } = {}) {
  const fields = [];
  const readers = [];
  for (const [name, property] of Object.entries(root.properties ?? {})) {
    const schema = simplify(property, root);
    if (takesFiles(schema) && !files) continue;
    const listed = root.required?.includes(name) ?? false;
    const stored = Object.hasOwn(values, name) ? values[name] : undefined;
    const required = listed && !schema.nullable && stored !== "";
    const [element, read] = control(schema, stored, required);
    const state = () => `${element.value} ${element.checked}`;
    const atFirst = state();
    fields.push(field(name, element, hint(schema, element, required)));
    readers.push(() => {
      if (state() === atFirst && (stored !== undefined || !listed)) return [name, stored];
      try {
        return [name, read() ?? (listed || element.value ? null : undefined)];
      } catch (error) {
        element.focus();
        throw new Error(`${name}: this is not JSON. ${error.message}`);
      }
    });
  }
  const read = () =>
    Object.fromEntries(readers.map((one) => one()).filter(([, value]) => value !== undefined));
  return { fields: fields.length ? fields : h("p.muted", "It takes no arguments."), read };
}

/** The same for any one value: a model gets a field for each property, and the rest get one. */
export function valueFields(root) {
  const { $defs, ...own } = root;
  const schema = simplify(own, root);
  if (!schema.nullable && Object.keys(schema.properties ?? {}).length)
    return schemaFields({ ...schema, $defs });
  const { fields, read } = schemaFields({ $defs, properties: { Value: own }, required: ["Value"] });
  return { fields, read: () => read().Value };
}
