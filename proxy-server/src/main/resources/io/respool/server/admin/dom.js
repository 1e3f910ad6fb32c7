// Builds the page's elements. Names and keys are clients' own text, so they only ever enter the page as text nodes.

export const byId = id => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export const pill = (label, tone) => element('span', `pill ${tone}`, label);

/** Replaces only the cells that differ, so that the others keep a selection or the focus. */
function fill(row, cells) {
  cells.forEach((cell, i) => {
    if (!row.cells[i]) row.append(cell);
    else if (!cell.isEqualNode(row.cells[i])) row.cells[i].replaceWith(cell);
  });
  [...row.cells].slice(cells.length).forEach(cell => cell.remove());
  return row;
}

/**
 * Brings a table up to date.
 *
 * @param key gives what identifies a row from one call to the next
 * @param columns each is [heading, class, function from a row to text or an element], or false to leave it out
 */
export function table(id, rows, {key, empty}, columns) {
  const box = byId(id);
  if (rows.length === 0) {
    box.replaceChildren(element('p', 'empty', empty));
    return;
  }
  if (!box.querySelector('table')) box.replaceChildren(element('table', '', element('tr', '')));
  const [head, ...before] = box.firstChild.rows;
  const shown = columns.filter(Boolean);
  fill(head, shown.map(([heading, kind]) => element('th', kind, heading)));

  const unused = new Map(before.map(row => [row.key, row]));
  const after = rows.map(row => {
    const identity = JSON.stringify([row.pool, key(row)]);
    const reused = unused.get(identity) ?? Object.assign(element('tr', ''), {key: identity});
    unused.delete(identity);
    return fill(reused, shown.map(([heading, kind, content]) => {
      const cell = element('td', kind, ...[content(row)].filter(Boolean));
      cell.dataset.heading = heading;
      return cell;
    }));
  });
  before.filter(row => !after.includes(row)).forEach(row => row.remove());
  if (after.every((row, i) => row === box.firstChild.rows[i + 1])) return;

  // A row that is moved loses its selection and focus, so the others move around it.
  const held = after.findIndex(row => row.contains(getSelection().anchorNode) || row.contains(document.activeElement));
  head.after(...after.slice(0, Math.max(held, 0)));
  (after[held] ?? head).after(...after.slice(held + 1));
}
