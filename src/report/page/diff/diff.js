// The page of a diff: its theme, and its flame graph's zoom.
import { watchState } from '../state.js';
import '../svg_zoom.js';
import { listenToTheme, renderTheme, toggleTheme } from '../views/theme.js';

watchState(renderTheme);
listenToTheme();
addEventListener('keydown', ({ key, ctrlKey, metaKey }) => key === 't' && !ctrlKey && !metaKey && toggleTheme());
renderTheme();
