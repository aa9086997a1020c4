import project from '../eslint.config.js';

export default [...project, { files: ['**/*.js'], languageOptions: { sourceType: 'module' } }];
