import typescript from "typescript-eslint";

export default typescript.config(
  { ignores: ["eslint.config.js", "generate.js"] },
  typescript.configs.recommendedTypeChecked,
  { languageOptions: { parserOptions: { projectService: true } } },
  {
    rules: {
      eqeqeq: "error",
      "no-restricted-syntax": [
        "error",
        {
          selector: ":matches(Identifier, JSXIdentifier)[name=/^(dangerouslySetInnerHTML|innerHTML|outerHTML)$/]",
          message: "Names from models must stay text.",
        },
      ],
    },
  },
);
