// Light or dark: the system's, until the reader chooses.
import { byId } from '../dom.js';
import { state, update } from '../state.js';

const darkPreference = matchMedia('(prefers-color-scheme: dark)');

const isDark = () => (state.theme ? state.theme === 'dark' : darkPreference.matches);
export const toggleTheme = () => update({ theme: isDark() ? 'light' : 'dark' }, false);

export function listenToTheme() {
  byId('theme').addEventListener('click', toggleTheme);
  darkPreference.addEventListener('change', () => update({}, false));
}

export function renderTheme() {
  document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
}
